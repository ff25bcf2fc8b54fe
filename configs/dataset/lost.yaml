# Faces from the series Lost, whose candidates are the names in the script (Cour et al. 2009).
defaults:
  - override /method@_global_.method: gpcd_plus
  - override /encoder@_global_.encoder: residual
  - override /recipe@_global_.recipe: strong

name: lost
_target_: gpcd.data.load_candidate_sets
features: both
standardise: null
suggested: {lr: auto, epochs: 50, committee: auto}
