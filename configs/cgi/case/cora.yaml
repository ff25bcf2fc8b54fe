# @package _global_
defaults:
  - override /dataset: cora

labelled: 0.2
