# One label each, which is false at this rate.
name: wrong
_target_: gpcd.data.noise.wrong
rate: 0.3
