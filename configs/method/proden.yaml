# Soft targets that follow the model's belief among the candidates (Lv et al. 2020).
name: proden
_target_: gpcd.methods.PRODEN
