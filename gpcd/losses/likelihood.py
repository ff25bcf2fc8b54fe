"""The likelihood of a candidate set, under a model of how false candidates arise."""

import math

import torch
from torch import Tensor

from gpcd.losses.base import LOG_FLOOR, Reduction, counts_like, log_probabilities, precise, reduce
from gpcd.losses.contrastive import similarities

# Above this, a matrix product saves holding `[B, D, D]`. Up to it, a plain sum is as cheap, and
# rounds a graph's value the same in any batch.
_FEW_CLASSES = 32


def _evidence(logits: Tensor, candidates: Tensor, log_likelihood: Tensor | None) -> Tensor:
    """log P(S | y) `[B, D]`, finite. A row without candidates says nothing, and is all zero."""
    counts = counts_like(candidates, logits)
    if log_likelihood is None:
        log_likelihood = torch.where(counts > 0, 0.0, -torch.inf)
    log_likelihood = counts_like(log_likelihood, logits).clamp_min(4 * LOG_FLOOR)
    return torch.where(counts.sum(-1, keepdim=True) > 0, log_likelihood, 0)


def set_likelihood_loss(
    logits: Tensor,
    candidates: Tensor,
    log_likelihood: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """`-log Σ_y p(y | G) P(S | y)`, with `p = softmax(logits)`, computed in log space.

    Args:
        logits: `[B, D]`.
        candidates: S, `[B, D]`, a count per class or a bool mask. An empty row costs 0.
        log_likelihood: `log P(S | y)` for each graph and class, `[B, D]`, up to a constant per
            graph. By default it is 0 for candidates and -inf for the rest, which gives CC.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
    """
    joint = log_probabilities(logits) + _evidence(logits, candidates, log_likelihood)
    labelled = (candidates > 0).any(-1)  # log Σ_y p(y | G) is 0 only up to rounding
    return reduce(torch.where(labelled, -joint.logsumexp(-1), 0), reduction)


def candidate_posterior(
    logits: Tensor, candidates: Tensor, log_likelihood: Tensor | None = None
) -> Tensor:
    """`P(y | G, S) ∝ p(y | G) P(S | y)`, `[B, D]`, for the arguments of `set_likelihood_loss`.

    By default this is p renormalised over the candidates. Without candidates it is p.
    """
    return (log_probabilities(logits) + _evidence(logits, candidates, log_likelihood)).softmax(-1)


def share_loss(logits: Tensor, shares: Tensor) -> Tensor:
    """`KL(π ‖ mean_i softmax(logits_i))`: how far a batch's predictions are from the class shares.

    Args:
        logits: `[B, D]`, with B ≥ 1.
        shares: π, `[D]`, summing to 1.
    """
    if logits.dim() != 2 or shares.shape != logits.shape[1:]:
        raise ValueError(
            f"shares has shape {list(shares.shape)}, and the logits {list(logits.shape)}. They "
            "must be [classes] and [graphs, classes]."
        )
    log_mean = log_probabilities(logits).logsumexp(0) - math.log(len(logits))
    shares = shares.to(log_mean.dtype)
    return (torch.xlogy(shares, shares) - shares * log_mean).sum()


def vote_log_likelihood(candidates: Tensor, confusion: Tensor) -> Tensor:
    """`log P(votes | y) = Σ_c n_c log confusion[y, c]`, for independent votes, up to a constant.

    Args:
        candidates: The counts n, `[B, D]`.
        confusion: `[D, D]`; row y is the distribution of one vote when y is true.

    Returns:
        `[B, D]`.
    """
    log_confusion = log_of(confusion)
    counts = candidates.to(log_confusion.dtype)
    if len(confusion) > _FEW_CLASSES:
        return similarities(counts, log_confusion)
    return (counts[:, None, :] * log_confusion).sum(-1)


def flip_log_likelihood(candidates: Tensor, inclusion: Tensor) -> Tensor:
    """`log P(S | y)` when class c joins the set with probability `inclusion[y, c]`, on its own.

    Args:
        candidates: `[B, D]`; only whether a count is positive matters.
        inclusion: `[D, D]`. Its diagonal is 1 if the true class is always a candidate.

    Returns:
        `[B, D]`.
    """
    inside, joins, stays_out = candidates > 0, log_of(inclusion), log_of(1 - inclusion)
    if len(inclusion) > _FEW_CLASSES:
        sides = torch.cat([inside, ~inside], 1).to(joins.dtype)
        return similarities(sides, torch.cat([joins, stays_out], 1))
    return torch.where(inside[:, None, :], joins, stays_out).sum(-1)


def log_of(probabilities: Tensor) -> Tensor:
    """The logarithm, with 0 taken as 1e-30 so that sums and gradients stay finite."""
    return precise(probabilities).clamp_min(1e-30).log()
