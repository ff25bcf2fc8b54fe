# A reconstruction of mutual partial-label learning (Yan and Guo 2023). See docs/baselines.md.
name: ml_pll
note: our reconstruction
_target_: gpcd.methods.MLPLL
temperature: 0.1
prototype_momentum: 0.99
target_momentum: 0.9
mutual_weight: 1.0
transformation_weight: 1.0
warm_up: 0.04 # a share of the epochs

search:
  temperature: {low: 0.03, high: 0.5, log: true}
  target_momentum: {low: 0.5, high: 0.99}
  mutual_weight: {low: 0.1, high: 4.0, log: true}
