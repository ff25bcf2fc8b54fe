# GPCD with a teacher that is fitted before it teaches. See docs/gpcd.md.
name: gpcd_fitted
_target_: gpcd.methods.GPCDFitted
teacher: causes
pretrain_epochs: 5 # mu
extract_every: 4
power: 3.0 # lambda
fit_steps: 100
threshold: 0.15 # Delta
threshold_step: 0.0
agreement: 0.9
similarity: 0.8 # beta
tolerance: 0.01 # alpha
max_clusters: 201
sample_size: 4096
node_weight: 1.0
guidance_weight: 2.0

search:
  power: {low: 2.0, high: 7.0}
  pretrain_epochs: {low: 2, high: 10}
  node_weight: {low: 0.25, high: 4.0, log: true}
  guidance_weight: {low: 0.5, high: 16.0, log: true}
