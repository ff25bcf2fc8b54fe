# @package _global_
# The GPCD paper's Figure 11: one of mu and lambda varies, and the other keeps its default.
# The paper's text names neither the data set nor the values of mu.
sweep:
  over:
    - seed=range(5)
    - method=gpcd
    - dataset=graph_twitter
    - noise=random
  columns:
    mu: ["method.pretrain_epochs=1,3,5,7,10,15"]
    lambda: ["method.power=1,2,3,4,5,6,7"]
