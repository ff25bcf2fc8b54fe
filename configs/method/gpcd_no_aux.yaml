defaults:
  - gpcd
  - _self_

name: gpcd_no_aux
auxiliary: false

search:
  power: null
  pretrain_epochs: null
  guidance_weight: null
