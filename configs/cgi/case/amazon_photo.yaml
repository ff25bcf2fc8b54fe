# @package _global_
defaults:
  - override /dataset: amazon_photo

labelled: 0.2
