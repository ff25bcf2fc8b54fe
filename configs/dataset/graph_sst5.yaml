# Film review sentences as dependency trees, in five grades (Socher et al. 2013).
defaults:
  - override /noise@_global_.noise: random

name: graph_sst5
_target_: gpcd.data.load_sentences
corpus: sst5
split: random # or official, or length
parser: en_core_web_sm
embedder: google-bert/bert-base-uncased
dig: null # a folder with DIG's ready-made files
features: given
nearest: [[1], [0, 2], [1, 3], [2, 4], [3]]
class_shares: [0.13, 0.26, 0.19, 0.26, 0.16]
