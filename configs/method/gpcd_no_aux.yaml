defaults:
  - gpcd
  - _self_

name: gpcd_no_aux
auxiliary: false
