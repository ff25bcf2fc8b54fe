# Self-supervised contrast with isomorphism statistics, then a linear probe (Li et al. 2024).
name: html
_target_: gpcd.methods.HTML
pretrain: 0.6 # a share of the epochs
graph_weight: 1.0 # a
subgraph_weight: 1.0 # b
temperature: 0.2
drop: 0.1
patch_size: 32

search:
  pretrain: {low: 0.3, high: 0.8}
  graph_weight: {low: 0.1, high: 10.0, log: true}
  subgraph_weight: {low: 0.1, high: 10.0, log: true}
