# Disentangled causal substructure (Fan et al. 2022). See docs/baselines.md.
name: disc
_target_: gpcd.methods.DisC
q: 0.7
swap_weight: 10.0 # lambda
swap_after: 0.5 # a share of the epochs
scorer_width: 64

search:
  q: {low: 0.3, high: 0.9}
  swap_weight: {low: 0.1, high: 10.0, log: true}
  swap_after: {low: 0.25, high: 0.75}
