# Disentangled causal substructure (Fan et al. 2022). See docs/baselines.md.
name: disc
_target_: gpcd.methods.DisC
q: 0.7
swap_weight: 10.0 # lambda
swap_after: 0.5 # a share of the epochs
scorer_width: 64
