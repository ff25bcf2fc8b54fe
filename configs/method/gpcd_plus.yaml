# docs/gpcd-plus.md states the method and its assumptions.
defaults:
  - override /recipe@_global_.recipe: plus

name: gpcd_plus
_target_: gpcd.methods.GPCDPlus
node_weight: 1.0
node_scale: 4.0
threshold: 0.15
