# A control for gpcd_fitted: the network's own prediction teaches, renewed as often as the causes.
defaults:
  - gpcd_fitted
  - _self_

name: gpcd_own_stale
teacher: stale

search:
  power: null
