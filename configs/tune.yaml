defaults:
  - quiet
  - _self_

trials: 20 # for each method, data set and split; the first has the defaults
out: tuned.yaml # the best settings, for train's tuned=FILE
runs: runs # the trials go to its .tuning
metric: auto # the validation score that selects the epoch; or accuracy, vote_share, ...

search: # for every method, besides the `search` in its own file
  trainer:
    lr: {low: 1e-4, high: 1e-2, log: true}
    weight_decay: [0.0, 1e-5, 1e-4, 1e-3]

each_trial: # a trial needs only its validation score
  - committee=none
  - resolve_folds=0
  - trainer.progress=false

hydra:
  help:
    app_name: tune
    template: |
      Search each method's settings on validation data. See docs/tuning.md.

      method=cc,gpcd seed=0,1  What to tune, as for train -m: each run gets a search of its own
      trials=20                For every search; a larger number continues a finished one
      out=tuned.yaml           The best settings, for train's tuned=FILE
      metric=vote_share        By default the validation score that selects the epoch
      trainer.lr=0.003         A key that is given is not searched
      dry_run=true             List the searches and their keys
