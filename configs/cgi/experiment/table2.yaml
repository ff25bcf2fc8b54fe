# @package _global_
# The slides' Table 2, which uses random splits, and the same on the public ones.
compare: true

sweep:
  quick: [seed=range(3), "dataset=cora,citeseer"]
  table: true

hydra:
  sweeper:
    params:
      seed: range(10)
      dataset: cora,citeseer,pubmed
      split: public,random
