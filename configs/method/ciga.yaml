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
