# Contrast between distributions of views (Gu et al. 2024). See docs/baselines.md.
name: deer
_target_: gpcd.methods.DEER
views: 6
drop: 0.1
quantile: 0.7
contrast_weight: 0.1
temperature: 0.07
target_momentum: 0.9
warm_up: 0.12 # a share of the epochs

search:
  drop: {low: 0.05, high: 0.3}
  contrast_weight: {low: 0.01, high: 1.0, log: true}
  target_momentum: {low: 0.5, high: 0.99}
