# One vote from each simulated annotator.
name: annotators
_target_: gpcd.data.noise.annotators
accuracies: [1.0, 0.7, 0.5]
