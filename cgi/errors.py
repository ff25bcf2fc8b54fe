"""What causal inference raises and warns about."""


class CGIError(ValueError):
    """A mistake that the user can mend. The message names the cause and the remedy."""


class CGIWarning(UserWarning):
    """Causal inference ran, but not in the way that was asked for."""
