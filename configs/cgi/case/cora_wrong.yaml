# @package _global_
defaults:
  - override /dataset: cora
  - override /noise: wrong

labelled: 0.2
noise:
  rate: 0.3
