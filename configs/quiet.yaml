# @package _global_
# Every command writes its own folder, so Hydra makes none and leaves logging alone.
defaults:
  - override /hydra/job_logging: none
  - override /hydra/hydra_logging: none

hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  sweeper:
    params: {}
  job:
    chdir: false
