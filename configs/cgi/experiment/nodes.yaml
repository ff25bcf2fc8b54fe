# @package _global_
# The table of docs/real-labels.md. Each case, a file in ../case/, is a graph with its labels.
rivals: true

sweep:
  quick: ["seed=range(10,12)", "case=cora_flip,cora_wrong,attacked"]
  table: true

hydra:
  sweeper:
    params:
      seed: range(20,25)
      case: cora_flip,cora_wrong,attacked,attacked_flip,attacked_training,cora,chameleon,squirrel,minesweeper,pubmed,amazon_photo
