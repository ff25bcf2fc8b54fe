# @package _global_
defaults:
  - override /dataset: cora_metattack
  - override /noise: flip

noise:
  q: 0.5
