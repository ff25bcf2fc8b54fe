# The true label alone.
name: none
_target_: gpcd.data.noise.none
