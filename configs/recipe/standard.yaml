# @package _global_
# The paper's training, at the rate and length that the data set suggests.
recipe: standard
readout: [mean] # how a graph's nodes are pooled
trainer:
  epochs: ${oc.select:dataset.suggested.epochs,25} # the most passes over the training graphs
  lr: ${oc.select:dataset.suggested.lr,1e-4} # Adam's; auto is 3e-3, or less for wide features
  average: 0.0 # the decay of a moving average of the weights; 0 keeps none
