"""Phases whose length follows the length of training."""


def opening_epochs(share: float, epochs: int) -> int:
    """The length of a first phase that takes this share of the epochs.

    A positive share gets at least one epoch, unless that would leave none for the second phase.
    """
    return min(max(round(share * epochs), int(share > 0)), epochs - 1)
