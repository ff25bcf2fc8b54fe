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
