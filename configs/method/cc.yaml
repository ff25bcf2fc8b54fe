# The likelihood of the candidate set (Feng et al. 2020).
name: cc
_target_: gpcd.methods.CC
