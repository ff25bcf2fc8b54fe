# Trained on long sentences, and tested on short ones.
defaults:
  - graph_twitter
  - _self_

name: graph_twitter_ood
split: length
