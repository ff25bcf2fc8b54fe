"""The order in which answers are worth most."""

import torch
from torch import Tensor


def expected_gain(posterior: Tensor) -> Tensor:
    """How many labels an answer is expected to correct, `[N]`: the chance that ours is wrong.

    An answer also teaches something of the item's annotators, but that is worth little beside it:
    its effect on each of a worker's n other items falls as 1/n².
    """
    return 1 - posterior.amax(1)


def review_order(posterior: Tensor, voted: Tensor, answered: Tensor) -> Tensor:
    """The items without an answer, by falling gain. Those without votes come after all others.

    Args:
        posterior: `[N, D]`.
        voted: `[N]`, bool.
        answered: `[N]`, bool.
    """
    order = expected_gain(posterior.double()).argsort(descending=True, stable=True)
    order = order[~answered[order]]
    return torch.cat([order[voted[order]], order[~voted[order]]])
