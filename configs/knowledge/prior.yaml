# The class shares that a benchmark's authors published.
defaults:
  - none
  - _self_

prior: ${dataset.class_shares}
