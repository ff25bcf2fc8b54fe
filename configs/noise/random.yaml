# The true label and one false one.
name: random
_target_: gpcd.data.noise.random
