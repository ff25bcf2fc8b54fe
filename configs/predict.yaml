defaults:
  - _self_
  - quiet

run: ??? # a finished run's folder, or a saved model
input: ??? # new graphs, in the format of the training data
out: ??? # the CSV file to write
device: auto
parser: null # for sentences: where the run's spaCy model is now, if it has moved
embedder: null # likewise for its text encoder

hydra:
  help:
    app_name: predict
    header: Label new graphs with a finished run.
