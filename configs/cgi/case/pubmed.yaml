# @package _global_
defaults:
  - override /dataset: pubmed

labelled: 0.2
