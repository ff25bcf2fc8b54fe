defaults:
  - gpcd
  - _self_

name: gpcd_no_lambda
power: 1.0

search:
  power: null
