# The data set's own candidates; else random, or annotators for two classes.
name: auto
_target_: gpcd.data.noise.auto
