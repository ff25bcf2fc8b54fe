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

seed: 0 # decides the split, the noise, the initial weights and the order of batches
device: auto # CUDA if there is one; or cpu, cuda, cuda:N
out: null # the run's folder; by default one derived from the config, under `runs`
runs: runs # where derived folders go
tuned: null # a file from `gpcd tune`
track: null # tensorboard, wandb, mlflow or a [list] of them
# Studies that read true training labels, and are marked in tables: `curves` records the training
# accuracy, and `prune` cuts training graphs down to their causal nodes.
oracle: null
committee: ${oc.select:dataset.suggested.committee,none} # auto, none or a [list] of members
feedback: true # whether a committee's cheap learner may teach its networks
resolve_folds: ${oc.select:dataset.suggested.resolve_folds,auto} # extra models, for resolved labels
coverage: 0.9 # of prediction sets

split: # shares, for data sets that do not prescribe their splits
  val: 0.1 # the share of validation graphs
  test: 0.1 # the share of test graphs
  by: random # or stratified, scaffold; the groups of a `group` column are never cut
  folds: null # cross-validation: hold out `fold`, counting from 0, instead of `test`
  fold: 0 # which of the folds is held out
  duplicates: together # identical graphs stay in one part; `anywhere` is for papers' protocols

trainer: # the recipe sets epochs, lr and average, and may set others
  batch_size: 32 # graphs in a step
  weight_decay: 0.0 # Adam's
  clip: null # the largest norm of the gradient
  selection: auto # the validation criterion that picks the epoch; see docs/configuration.md
  # Stop after this many epochs without a better one, counted from the end of a method's warm-up.
  # `auto` is 1000 steps' worth, and at least 6.
  patience: null
  # `plateau` multiplies the rate by 0.3 when half the patience is spent, and halves patience=auto.
  schedule: constant
  input_noise: 0.0 # Gaussian noise on node features, in their standard deviations
  precision: float32 # bfloat16 or float16 turn on mixed precision, which is meant for CUDA
  deterministic: false # repeatable CUDA algorithms; a CPU repeats anyway, for one number of threads
  compile: false # train through torch.compile; see docs/performance.md
  progress: true # bars, and a line for each epoch

hydra:
  help:
    app_name: train
    header: Train a graph classifier from candidate labels. -m sweeps.
    footer: |
      dry_run=true shows how the data is read, and stops.
      With -m, a,b and range(5) sweep a key, column= picks columns of an experiment,
      quick=true runs its quick variant, runs_per_gpu=N shares each GPU, and dry_run=true lists
      the runs that are left. skip=FILE leaves out those that an export has. See docs/sweeps.md.
