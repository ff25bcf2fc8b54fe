# Syllables of birdsong, whose candidates are the species in the recording (Briggs et al. 2012).
defaults:
  - override /method@_global_.method: gpcd_plus
  - override /encoder@_global_.encoder: residual
  - override /recipe@_global_.recipe: strong

name: birdsong
_target_: gpcd.data.load_candidate_sets
features: both
standardise: null
suggested: {lr: auto, epochs: 50, committee: auto}
