# @package _global_
# The GPCD paper's Figure 5: t-SNE of graph features. It shows one seed.
sweep:
  over:
    - seed=0
    - method=arma,pico,gpcd
    - dataset=graph_twitter
    - noise=random
