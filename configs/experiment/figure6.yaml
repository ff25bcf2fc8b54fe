# @package _global_
# The GPCD paper's Figure 6: accuracy through training. The oracle only measures training accuracy.
sweep:
  over:
    - seed=range(5)
    - method=arma,dir,disc,pico,gpcd
    - dataset=reddit_multi_5k
    - noise=random
    - oracle=curves
