defaults:
  - _self_
  - quiet

runs: ??? # folders of finished runs, or the .jsonl that this command wrote
gold: null # a table graph,label; by default DATASET_PATH.gold.csv, or else the data's true labels
part: all # or the third of the graphs on which the defaults were chosen (development), or the rest
curves: true # measure and plot what an expert's answers are worth
reruns: 0 # for this many runs of each folder of data, also answer the queue and train again
out: comparison # OUT.jsonl, OUT.png and OUT.pdf are written

hydra:
  help:
    app_name: compare
    header: Score runs on real votes beside the majority vote, Dawid-Skene and CROWDLAB.
