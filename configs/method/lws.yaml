# The leveraged weighted sigmoid loss (Wen et al. 2021).
name: lws
_target_: gpcd.methods.LWS
leverage: 2.0 # beta
