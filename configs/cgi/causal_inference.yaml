defaults:
  - _self_
  - ../quiet@_global_
  - dataset: digits
  - model: appnp
  - chooser: stacked
  - noise: none
  - case: null
  - experiment: null

seed: 0 # decides the split, the noise and the initial weights
device: auto # CUDA if there is one; or cpu, cuda, cuda:N
out: null # the run's folder; by default one derived from the config, under `runs`
runs: runs # where derived folders go
track: null # wandb, mlflow, or a list of both

split: auto # public where the data set has one, otherwise random
train_per_class: 20 # in a random split; at most a third of a class
validation_size: 500 # likewise; at most half of the rest. All other labelled nodes are tested
# Edges to add between classes, among half of the labelled nodes, as a share of the existing ones.
cross_edges: 0.0

samples: 50 # K, the predictions under edge dropping
drop_rate: 0.15 # the probability that an edge is dropped in one of those
cross_fit: false # train on the validation labels too; the chooser learns out of fold
folds: 3 # of the cross-fitting
# true also runs all of these, and a list some: svm, stacked, stacked_graph_only, control,
# cross_fitted, correct_and_smooth, retrained, label_propagation.
compare: false

# Doubtful labels and edges; see docs/nodes.md.
labelled: null # the share of nodes to draw for training and validation, such as 0.2
validation_labels: true # false leaves the training labels alone, and no CGI
node_classifier: false # also fit the node classifier, in a run on clean labels
committee: auto # the node classifier's members, as a [list]; see docs/own-models.md
rivals: false # also run GCN, APPNP, label propagation, Jaccard filtering and retraining
coverage: 0.9 # of the prediction sets

trainer:
  epochs: 200 # each is one step on the whole graph
  lr: 0.01 # Adam's learning rate
  weight_decay: 5e-4 # Adam's
  keep: last # or best: the epoch with the highest validation accuracy
  deterministic: false # repeatable algorithms on CUDA

hydra:
  help:
    app_name: causal_inference
    header: Train a node classifier and apply causal GCN inference. -m sweeps.
