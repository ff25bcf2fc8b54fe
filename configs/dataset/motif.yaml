# Spurious-Motif, generated: a motif decides the class, and its base misleads. No download.
defaults:
  - override /noise@_global_.noise: random

name: motif
_target_: gpcd.data.load_motif
bias: 0.9
graphs_per_class: 1000
features: structural # the given ones are random numbers
nearest: [[1], [0, 2], [1]] # by the number of chords
class_shares: [1, 1, 1]
suggested: {lr: 3e-3, epochs: 25}
