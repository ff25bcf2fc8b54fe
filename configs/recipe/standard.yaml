# @package _global_
# The paper's training, at the rate and length that the data set suggests.
recipe: standard
readout: [mean]
trainer:
  epochs: ${oc.select:dataset.suggested.epochs,25}
  lr: ${oc.select:dataset.suggested.lr,1e-4}
  average: 0.0
