"""Contrastive terms, as the baselines use them. All rows are unit vectors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpcd.losses.base import LOG_FLOOR, precise


def unit(rows: Tensor) -> Tensor:
    """Each row at length 1, in single precision at least. Zero rows stay zero."""
    return F.normalize(precise(rows), dim=-1, eps=1e-6)


def similarities(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ othersᵀ`, never in half precision: a low temperature magnifies its rounding."""
    with torch.autocast(rows.device.type, enabled=False):
        return precise(rows) @ precise(others).mT


def supervised_contrast(
    pool: Tensor, positives: Tensor, temperature: float, present: Tensor | None = None
) -> Tensor:
    """SupCon (Khosla et al. 2020): `-mean_{j∈P_i} log [exp(z_i·z_j/τ) / Σ_a exp(z_i·z_a/τ)]`.

    The mean is over the anchors that have a positive, and is 0 if none has. An anchor is neither
    its own positive nor in its own denominator.

    Args:
        pool: `[A, width]`. Its first B rows are the anchors.
        positives: `[B, A]`; a mask, or weights for the mean over j.
        present: Which rows of the pool count; bool, and broadcast to `[B, A]`.
    """
    usable = ~torch.eye(*positives.shape, dtype=torch.bool, device=pool.device)
    if present is not None:
        usable = usable & present
    logits = similarities(pool[: len(positives)], pool) / temperature
    log_shares, positives = logits.where(usable, LOG_FLOOR).log_softmax(1), positives * usable
    counts = positives.sum(1)
    losses = -(log_shares * positives).sum(1) / counts.where(counts > 0, 1)
    return losses.sum() / (counts > 0).sum().clamp_min(1)


def view_contrast(anchors: Tensor, views: Tensor, temperature: float = 0.2) -> Tensor:
    """GraphCL's loss: `-mean_i log [exp(z_i·z′_i/τ) / Σ_{j≠i} exp(z_i·z′_j/τ)]`.

    The positive is not in the denominator, so the loss can be negative. One graph has nothing to
    be contrasted with, and costs 0.

    Args:
        anchors: z, `[B, width]`.
        views: z′, `[B, width]`.
    """
    logits = similarities(anchors, views) / temperature
    if len(logits) < 2:
        return 0 * logits.sum()
    own = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    return (logits.masked_fill(own, LOG_FLOOR).logsumexp(1) - logits.diagonal()).mean()
