defaults:
  - quiet
  - _self_

figure: ??? # 1, 3, 4, 5, 6, 9, 10, 11, auc or uncertainty
runs: runs # a folder of runs, one run, or a [list] of them
out: figures # the folder for the PNG and the PDF
where: null # only runs with these settings, as in where={trainer.epochs:25}
count: null # graphs to show; by default 6 in Figure 3, 12 in 9 and 10, and 1000 in 5 and auc
draw: 0 # for Figures 3, 9 and 10: another number shows other graphs
input: null # for Figures 3, 9 and 10: new graphs to show, as for predict.py
device: auto # CUDA if there is one; or cpu, cuda, cuda:N

# Nested as in table.yaml. The command line needs no prefix: method=cc,gpcd.
only:
  method: null
  dataset: null
  noise: null
  seed: null

hydra:
  help:
    app_name: figure
    template: |
      Draw a figure from finished runs, as PNG and PDF. See docs/figures.md.

      figure=1            Accuracy with candidates, with pruned graphs and with true labels
      figure=3, 9 or 10   Validation, training or test graphs, shaded by evidence
      figure=4            How often the top word is a sentiment word
      figure=5            t-SNE of graph features
      figure=6            Accuracy through training
      figure=11           Sensitivity to mu and lambda
      figure=auc          How well the evidence finds known causal nodes
      figure=uncertainty  CGI: accuracy by causal uncertainty

      runs=PATH           A folder of runs, one run, or a [list] of them
      out=DIR             By default figures
      method=cc,gpcd      Only these runs; likewise dataset, noise, seed and where={KEY:VALUE}
      count=N             How many graphs Figures 3, 5, 9, 10 and auc use
      draw=N              Other graphs for Figures 3, 9 and 10
      input=PATH          New graphs for Figure 3, as for predict.py
      device=cpu          By default a GPU, if there is one
