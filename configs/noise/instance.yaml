# False labels that a model trained on true ones finds plausible.
name: instance
_target_: gpcd.data.noise.instance
rate: 0.4
