# @package _global_
# The training that gpcd_plus uses. Give it to another method with recipe=plus.
recipe: plus
readout: [mean, max]
trainer:
  epochs: 200
  lr: auto
  average: 0.998
  patience: auto
