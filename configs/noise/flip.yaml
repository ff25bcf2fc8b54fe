# Each false label joins with probability q.
name: flip
_target_: gpcd.data.noise.flip
q: 0.3
