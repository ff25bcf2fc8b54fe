# @package _global_
defaults:
  - override /dataset: minesweeper
