"""GPCD's teacher, which predicts a graph's class from its causes alone: its fit and its state."""

from typing import Any

import torch
from torch import Tensor

from gpcd.losses.base import LOG_FLOOR, log_probabilities, reduce

_RATE = 0.3  # of Adam, on votes whose mean is a graph's logits
_NEAR_UNIFORM = 0.1  # of the way from a uniform prediction to a certain one


def power_loss(logits: Tensor, candidates: Tensor, power: float) -> Tensor:
    """`-log(Σ_k p[y_k]^λ) / λ`: the logarithm of a graph's L_v, as a mean over graphs.

    A graph's minimum is that of L_v, but the gradient does not vanish while p is small.

    Args:
        logits: `[n, D]`.
        candidates: `[n, D]`, a count per class. An empty row costs 0.
    """
    terms = power * log_probabilities(logits) + candidates.log().clamp_min(LOG_FLOOR)
    return reduce(-terms.logsumexp(1) / power * candidates.any(1), "mean")


@torch.enable_grad()
def fit_votes(
    shares: Tensor, candidates: Tensor, start: Tensor, power: float, steps: int
) -> Tensor:
    """The votes O `[C, D]` that minimise `power_loss(shares @ O)`, by Adam on all graphs at once.

    λ is 1 for the first half of the steps. A larger one makes a minimum of every first guess.

    Args:
        shares: The share of each graph's nodes that match each cause, `[n, C]`.
        candidates: `[n, D]`.
        start: The first O.
    """
    votes = start.detach().clone().requires_grad_()
    adam = torch.optim.Adam([votes], _RATE, fused=True)
    for step in range(steps):
        adam.zero_grad()
        power_loss(shares @ votes, candidates, 1 if step < steps // 2 else power).backward()
        adam.step()
    return votes.detach()


def describe_teacher(logits: Tensor, candidates: Tensor) -> dict[str, Any]:
    """A teacher's mean top probability, and how often that class is a candidate; `[n, D]` each."""
    top, best = logits.float().cpu().softmax(1).max(1, keepdim=True)
    confidence, uniform = float(top.mean()), 1 / logits.size(1)
    return {
        "confidence": confidence,
        "among_candidates": float((candidates.cpu().gather(1, best) > 0).float().mean()),
        "near_uniform": confidence < uniform + _NEAR_UNIFORM * (1 - uniform),
    }
