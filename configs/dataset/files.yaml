# Your own graphs. docs/file-formats.md describes the formats and these settings.
defaults:
  - override /method@_global_.method: gpcd_plus
  - override /encoder@_global_.encoder: residual
  - override /recipe@_global_.recipe: strong

name: files
_target_: gpcd.data.load_files
path: ???
classes: null
ordinal: false
targets: null # [a,b] or all: several label columns
multilabel: false
directed: false
repeated_edges: merge
categorical: null
ignore: null
use: null
decimal: auto
columns: # which column plays a role, where its name does not say so
  graph: null
  node: null
  source: null
  target: null
  weight: null
  smiles: null
  text: null
  label: null
  candidates: null
  annotator: null
  rank: null
  truth: null
  split: null
  group: null
  description: null
edge_features: null
missing: null
layout: auto
repeated_votes: all
invalid: error
salts: keep
parser: en_core_web_sm
embedder: google-bert/bert-base-uncased
features: both
random_width: 32
standardise: null
suggested: {lr: auto, epochs: 50, resolve_folds: 3, committee: auto}
