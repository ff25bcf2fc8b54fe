# @package _global_
# The slides' Table 3. They give no training settings, and these are not tuned.
defaults:
  - override /dataset: ogbn_arxiv

dataset:
  features: roberta
model:
  hidden: 256
trainer:
  epochs: 500
  weight_decay: 0.0

sweep:
  quick: [seed=range(3), dataset=cora, ~dataset.features, model.hidden=64, trainer.epochs=100]
  table: true

hydra:
  sweeper:
    params:
      seed: range(10)
      model: mlp,dagnn,jknet,appnp
