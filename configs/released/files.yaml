# dataset=files as gpcd 0.1.0 had it, by which its runs are found again. Do not change it.
defaults:
  - override /method@_global_.method: gpcd_plus

name: files
_target_: gpcd.data.load_files
path: ???
classes: null
directed: false
repeated_edges: merge
categorical: null
ignore: null
decimal: auto
version: 1
parser: en_core_web_sm
embedder: google-bert/bert-base-uncased
features: auto
random_width: 32
standardise: null
suggested: {lr: auto, epochs: 50, resolve_folds: 3}
