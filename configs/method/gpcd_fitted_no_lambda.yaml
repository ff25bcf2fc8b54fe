# The paper's ablation of lambda. Its other one, gpcd_no_aux, serves both readings.
defaults:
  - gpcd_fitted
  - _self_

name: gpcd_fitted_no_lambda
power: 1.0

search:
  power: null
