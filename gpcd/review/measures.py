"""Agreement between annotators, and what a few true labels can show."""

import math

import torch
from torch import Tensor

from gpcd.labels.votes import Votes

_Z = 1.959964  # of a 95% interval


def interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a `share` of `count` items."""
    centre, scale = share + _Z**2 / (2 * count), 1 + _Z**2 / count
    reach = _Z * math.sqrt(max(share * (1 - share), 0) / count + _Z**2 / (4 * count**2))
    return max((centre - reach) / scale, 0), min((centre + reach) / scale, 1)


def verdict(share: float, rival: float, count: int) -> int:
    """1 if `share` is surely the larger, -1 if `rival` is, and 0 within the noise.

    It goes by Newcombe's interval for a difference, which errs towards 0 on the same items.
    """
    (low, high), (least, most) = interval(share, count), interval(rival, count)
    above = share - rival > math.hypot(share - low, most - rival)
    return int(above) - int(rival - share > math.hypot(high - share, rival - least))


def with_interval(share: float, count: int) -> str:
    low, high = interval(share, count)
    return f"{share:.1%} (95% interval {low:.1%} to {high:.1%})"


def krippendorff_alpha(votes: Votes, items: int, classes: int) -> float | None:
    """1 − observed / expected disagreement, among items with two or more signed votes.

    The distance is nominal, or for ordered classes ordinal. Of a ranked list the first choice
    counts, and a response that names several classes does not. None without such items.
    """
    first = votes.first_choices()
    pairs = first.item * (len(votes.annotators) + 1) + first.annotator
    _, response, sizes = pairs.unique(return_inverse=True, return_counts=True)
    single = (sizes[response] == 1) & (first.annotator >= 0)
    cells = (first.item * classes + first.label)[single]
    counts = cells.bincount(minlength=items * classes).view(items, classes).double()
    counts = counts[counts.sum(1) > 1]
    totals, weighted = counts.sum(0), counts / (counts.sum(1, keepdim=True) - 1)
    distance = _ordinal(totals) if votes.ordinal else 1 - torch.eye(classes).double()
    expected = float(totals @ distance @ totals / (totals.sum() - 1))
    return 1 - float((weighted.T @ counts * distance).sum()) / expected if expected > 0 else None


def _ordinal(totals: Tensor) -> Tensor:
    middles = totals.cumsum(0) - totals / 2
    return (middles[:, None] - middles) ** 2
