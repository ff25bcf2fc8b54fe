defaults:
  - train
  - _self_

suite: epochs # or profile, causes, scaling, cgi, annotators, nodes, committee, million, molecules, round
graphs: null # time a random sample of this many training graphs
repeats: 3 # of each timing
threads: null # by default torch's own number

hydra:
  help:
    app_name: benchmark
    header: Time the tuned path beside stock PyG, in one process.
