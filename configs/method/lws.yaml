# The leveraged weighted loss (Wen et al. 2021).
name: lws
_target_: gpcd.methods.LWS
leverage: 2.0 # beta
logistic: true # false is the source's sigmoid, which can saturate on one class

search:
  leverage: {low: 0.5, high: 4.0, log: true}
