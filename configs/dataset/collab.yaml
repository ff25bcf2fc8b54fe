# Physicists' collaboration networks (Yanardag and Vishwanathan 2015).
defaults:
  - override /noise@_global_.noise: random

name: COLLAB
_target_: gpcd.data.load_tu
features: structural # `random` is the paper's protocol
random_width: 768
nearest: [[1], [0], [0, 1]] # assumed: labels 1 and 2 are the paper's near pair
class_shares: [0.52, 0.155, 0.325]
