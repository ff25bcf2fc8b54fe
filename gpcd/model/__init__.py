"""From a data set and plain settings to a stored, resolved model."""

from gpcd.model.stored import Model as Model
