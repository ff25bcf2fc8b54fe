defaults:
  - _self_
  - quiet

run: ??? # a finished run's folder, or a saved model
input: ??? # new graphs, in the format of the training data
out: ??? # the CSV file to write
keep: null # [columns] of the input to copy, or all; by default those that look like ids
details: false # write every class's probability and the prediction set
coverage: 0.9 # of those sets
same_nodes: null # for nodes: false for another graph, true if their features have changed much
trusted: [] # types from outside scikit-learn that the model's classifiers may hold
device: auto # CUDA if there is one; or cpu, cuda, cuda:N
parser: null # for sentences: where the run's spaCy model is now, if it has moved
embedder: null # likewise for its text encoder
dataset: # where the input must be read otherwise than the training data was
  invalid: null
  decimal: null
  ignore: null
  missing: null
  columns: {graph: null, node: null, source: null, target: null, weight: null, smiles: null, text: null}

hydra:
  help:
    app_name: predict
    header: Label new graphs with a finished run.
