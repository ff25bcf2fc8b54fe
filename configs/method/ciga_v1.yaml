defaults:
  - ciga
  - _self_

name: ciga_v1
hinge_weight: 0.0

search:
  hinge_weight: null
