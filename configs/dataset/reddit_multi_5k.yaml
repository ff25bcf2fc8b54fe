# Discussion threads from five subreddits (Yanardag and Vishwanathan 2015).
defaults:
  - override /noise@_global_.noise: random

name: REDDIT-MULTI-5K
_target_: gpcd.data.load_tu
features: structural # `random` is the paper's protocol
random_width: 32
class_shares: [0.2, 0.2, 0.2, 0.2, 0.2]
suggested: {lr: 1e-4, epochs: 55}
