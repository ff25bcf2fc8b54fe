# Cross-entropy averaged over the candidates.
name: arma
_target_: gpcd.methods.Averaging
