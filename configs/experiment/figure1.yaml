# @package _global_
# The GPCD paper's Figure 1: ARMA on candidates, on candidates with pruned graphs, and on true
# labels. Pruning is an oracle. The paper has Graph-Twitter; in motif the causal nodes are known.
sweep:
  over:
    - seed=range(5)
    - noise=random
    - dataset.features=given # on motif, structural features give the class away
  columns:
    twitter: [dataset=graph_twitter, "method=arma,supervised"]
    twitter_pruned: [dataset=graph_twitter, method=arma, oracle=prune]
    motif: [dataset=motif, "method=arma,supervised"]
    motif_pruned: [dataset=motif, method=arma, oracle=prune]
