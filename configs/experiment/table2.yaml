# @package _global_
# The GPCD paper's Table 2, competitive candidates, with more baselines and the supervised ceiling.
sweep:
  over:
    - seed=range(10)
    - method=arma,dir,ciga,disc,pico,ml_pll,html,deer,prism,vote,proden,cc,lws,gpcd_no_lambda,gpcd_no_aux,gpcd,gpcd_plus,supervised
    - noise=competitive
  columns:
    sst5_0.9: [dataset=graph_sst5, noise.rho=0.9]
    twitter_0.9: [dataset=graph_twitter, noise.rho=0.9]
    collab_0.9: [dataset=collab, noise.rho=0.9, dataset.features=random]
    sst5_0.7: [dataset=graph_sst5, noise.rho=0.7]
    twitter_0.7: [dataset=graph_twitter, noise.rho=0.7]
    collab_0.7: [dataset=collab, noise.rho=0.7, dataset.features=random]
  quick: [dataset=digits, noise.rho=0.9, seed=0, trainer.epochs=8] # no download
  table: true
