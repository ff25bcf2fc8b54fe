# @package _global_
# The GPCD paper's Figure 4, with gpcd_plus: how often the top word is a sentiment word.
# These runs serve Figures 3, 9 and 10 too.
sweep:
  over:
    - seed=range(5)
    - method=gpcd_no_aux,gpcd_no_lambda,gpcd,gpcd_plus
    - dataset=graph_twitter
    - noise=random
