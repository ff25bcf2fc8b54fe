# A reconstruction of mutual partial-label learning (Yan and Guo 2023). See docs/baselines.md.
name: ml_pll
_target_: gpcd.methods.MLPLL
temperature: 0.1
prototype_momentum: 0.99
target_momentum: 0.9
mutual_weight: 1.0
transformation_weight: 1.0
warm_up: 0.04 # a share of the epochs
