# A reconstruction of relational inference with spatial and spectral cues (ICLR 2026). Every
# value is our guess. See docs/baselines.md.
name: prism
note: our reconstruction
_target_: gpcd.methods.PRISM
spatial_neighbours: 5
spectral_neighbours: 5
bands: 4
spectral_width: 32
rounds: 2
retention: 0.5 # mu
target_momentum: 0.9 # beta
prototype_momentum: 0.9
group_size: 512
warm_up: 0.2 # a share of the epochs

search:
  spatial_neighbours: {low: 1, high: 20}
  retention: {low: 0.1, high: 0.9}
  target_momentum: {low: 0.5, high: 0.99}
  warm_up: {low: 0.04, high: 0.5}
