# scikit-learn's handwritten digits as pixel graphs. No download.
defaults:
  - override /noise@_global_.noise: random

name: digits
_target_: gpcd.data.load_digits
features: given
standardise: true
nearest: [[9], [8], [8], [9], [1], [8], [4], [8], [1], [3]] # by the distance of mean images
class_shares: [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]
suggested: {lr: 3e-3, epochs: 25}
