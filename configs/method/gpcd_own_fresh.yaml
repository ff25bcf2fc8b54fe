# A control for gpcd_fitted: the network's own prediction teaches, renewed in every step.
defaults:
  - gpcd_fitted
  - _self_

name: gpcd_own_fresh
teacher: fresh

search:
  power: null
