# docs/gpcd-plus.md states the method and its assumptions.
defaults:
  - override /recipe@_global_.recipe: plus

name: gpcd_plus
_target_: gpcd.methods.GPCDPlus
node_weight: 1.0
node_scale: 4.0
node_share: 0.5
cause_weight: 1.0
drop: 0.5
spare_causes: true
pretrain_epochs: 3
extract_every: 4
threshold: 0.15
max_clusters: 51
