# @package _global_
defaults:
  - override /dataset: cora_metattack

validation_labels: false
