# Discovering invariant rationales (Wu et al. 2022). See docs/baselines.md.
name: dir
_target_: gpcd.methods.DIR
ratio: 0.6 # r
invariance_weight: 2.0 # reached at the end of training
scorer_width: 64

search:
  ratio: {low: 0.3, high: 0.9}
  invariance_weight: {low: 0.01, high: 10.0, log: true}
