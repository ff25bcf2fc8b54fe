# A later group may choose an earlier one: a data set its noise or method, a method its recipe.
defaults:
  - _self_
  - quiet
  - recipe: standard
  - knowledge: none
  - noise: auto
  - encoder: arma
  - method: gpcd
  - dataset: digits
  - experiment: null

seed: 0
device: auto
out: null # the run's folder; by default one derived from the config, under `runs`
runs: runs
tuned: null # a file from `gpcd tune`
track: null # tensorboard, wandb, mlflow or a [list] of them
oracle: null # `curves` or `prune`: studies that read true training labels
committee: ${oc.select:dataset.suggested.committee,none} # `auto`: see docs/committee.md
feedback: true # whether a committee's cheap learner may teach its networks
resolve_folds: ${oc.select:dataset.suggested.resolve_folds,auto} # extra models, for resolved labels
coverage: 0.9 # of prediction sets

split: # shares, for data sets that do not prescribe their splits
  val: 0.1
  test: 0.1
  by: random # or stratified, group, scaffold
  folds: null # cross-validation: hold out `fold`, counting from 0, instead of `test`
  fold: 0
  duplicates: anywhere # `together` keeps identical graphs in one part

trainer: # the recipe sets epochs, lr and average, and may set others
  batch_size: 32
  weight_decay: 0.0
  selection: auto
  patience: null
  schedule: constant
  input_noise: 0.0
  precision: float32
  deterministic: false
  tensorboard: false
  progress: true

hydra:
  help:
    app_name: train
    header: Train a graph classifier from candidate labels. -m sweeps.
    footer: |
      dry_run=true shows how the data is read, and stops.
      With -m, a,b and range(5) sweep a key, column= picks columns of an experiment,
      quick=true runs its quick variant, runs_per_gpu=N shares each GPU, and dry_run=true lists
      the runs that are left. See docs/sweeps.md.
