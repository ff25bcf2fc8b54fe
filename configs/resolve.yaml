defaults:
  - _self_
  - quiet

out: ??? # a new folder for this round
votes: null # a table of votes; with `run`, they join the earlier ones
run: null # a finished run, or an earlier round
reviewed: null # a table of an expert's answers, such as the report's download
truth: null # a table of true labels, which only measure
target: null # which one, if the run has several
settled: 0.95 # the confidence from which an item needs no further vote
dataset: # how to read the tables; see docs/file-formats.md
  classes: null
  ordinal: null
  missing: null
  ignore: null
  layout: null
  invalid: null
  repeated_votes: null
  columns: {graph: null, node: null, label: null, candidates: null, annotator: null, rank: null, truth: null, description: null}

hydra:
  help:
    app_name: resolve
    header: Resolve votes and answers into labels, a queue and a report, without training.
