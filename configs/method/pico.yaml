# Contrastive label disambiguation (Wang et al. 2022). See docs/baselines.md.
name: pico
_target_: gpcd.methods.PiCO
contrast_weight: 0.5
temperature: 0.07
projection_width: 128
queue_size: 1024
key_momentum: 0.99
prototype_momentum: 0.99
target_momentum: 0.95 # phi
final_target_momentum: 0.8
drop: 0.15
warm_up: 0.04 # a share of the epochs

search:
  contrast_weight: {low: 0.05, high: 2.0, log: true}
  drop: {low: 0.05, high: 0.3}
  final_target_momentum: {low: 0.5, high: 0.95}
