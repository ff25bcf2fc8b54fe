# Tweets as dependency trees: negative, neutral, positive (Dong et al. 2014).
defaults:
  - override /noise@_global_.noise: random

name: graph_twitter
_target_: gpcd.data.load_sentences
corpus: twitter
split: random # or official, or length
parser: en_core_web_sm
embedder: google-bert/bert-base-uncased
dig: null # a folder with DIG's ready-made files
features: given
nearest: [[1], [0, 2], [1]]
class_shares: [0.25, 0.5, 0.25]
