# @package _global_
defaults:
  - override /dataset: cora
  - override /noise: flip

labelled: 0.2
noise:
  q: 0.5
