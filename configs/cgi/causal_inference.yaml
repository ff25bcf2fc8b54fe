defaults:
  - _self_
  - ../quiet@_global_
  - dataset: digits
  - model: appnp
  - chooser: stacked
  - experiment: null

seed: 0
device: auto
out: null # the run's folder; by default one derived from the config, under `runs`
runs: runs

split: auto # public where the data set has one, otherwise random
train_per_class: 20 # in a random split
validation_size: 500 # in a random split
cross_edges: 0.0 # edges to add between classes, as a share of the existing ones

samples: 50 # K, the predictions under edge dropping
drop_rate: 0.15
cross_fit: false # train on the validation labels too; the chooser learns out of fold
folds: 3
compare: false # also run both choosers, cross-fitting and the two controls

trainer:
  epochs: 200
  lr: 0.01
  weight_decay: 5e-4

hydra:
  help:
    app_name: causal_inference
    header: Train a node classifier and apply causal GCN inference. -m sweeps.
