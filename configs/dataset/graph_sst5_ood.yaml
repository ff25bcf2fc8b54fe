# Trained on long sentences, and tested on short ones.
defaults:
  - graph_sst5
  - _self_

name: graph_sst5_ood
split: length
