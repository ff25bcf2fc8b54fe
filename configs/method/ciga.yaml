# CIGA v2 (Chen et al. 2022). See docs/baselines.md.
name: ciga
_target_: gpcd.methods.CIGA
ratio: 0.6 # r
contrast_weight: 8.0 # alpha
hinge_weight: 0.5 # beta
temperature: 1.0
classifier_input: embeddings # or features
detach_remainder: false
scorer_width: 64

search:
  ratio: {low: 0.3, high: 0.9}
  contrast_weight: {low: 0.25, high: 8.0, log: true}
  hinge_weight: {low: 0.1, high: 4.0, log: true}
