# The ceiling: the same network on true labels.
name: supervised
_target_: gpcd.methods.Supervised
