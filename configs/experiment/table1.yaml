# @package _global_
# The GPCD paper's Table 1, random candidates, with more baselines and the supervised ceiling.
sweep:
  over:
    - seed=range(10)
    - method=arma,dir,ciga,disc,pico,ml_pll,html,deer,prism,vote,proden,cc,lws,gpcd_no_lambda,gpcd_no_aux,gpcd,gpcd_plus,supervised
  columns:
    sst5_ood: [dataset=graph_sst5_ood, noise=random]
    sst5: [dataset=graph_sst5, noise=random]
    twitter_ood: [dataset=graph_twitter_ood, noise=random]
    twitter: [dataset=graph_twitter, noise=random]
    sst2: [dataset=graph_sst2, noise=annotators]
    collab: [dataset=collab, noise=random, dataset.features=random]
    reddit: [dataset=reddit_multi_5k, noise=random, dataset.features=random]
  quick: [dataset=digits, noise=random, seed=0, trainer.epochs=8] # no download
  table: true
