"""What the losses share: shape checks, precision, pooling and reduction."""

from typing import Literal

import torch
from torch import Tensor

Reduction = Literal["mean", "sum", "none"]

# Far below any real log-probability, yet a batch of them sums without overflow.
LOG_FLOOR = -1e30


def precise(tensor: Tensor) -> Tensor:
    """The tensor in single precision at least."""
    return tensor.to(torch.promote_types(tensor.dtype, torch.float32))


def log_probabilities(logits: Tensor) -> Tensor:
    """log softmax over classes, finite even for infinite logits."""
    return precise(logits).clamp(LOG_FLOOR, -LOG_FLOOR).log_softmax(-1)


def counts_like(candidates: Tensor, logits: Tensor) -> Tensor:
    """The candidates as votes, in the precision in which `logits` `[B, D]` are computed."""
    if logits.dim() != 2 or candidates.shape != logits.shape:
        raise ValueError(
            f"candidates has shape {list(candidates.shape)}, but the predictions have "
            f"{list(logits.shape)}. Both must be [graphs, classes], with a count per class."
        )
    return candidates.to(torch.promote_types(logits.dtype, torch.float32))


def candidate_weights(candidates: Tensor) -> Tensor:
    """Each class's share of its graph's votes, `[B, D]`. A row without votes stays zero.

    Args:
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    counts = precise(candidates)
    total = counts.sum(-1, keepdim=True)
    return counts / torch.where(total > 0, total, 1)


def sum_by_graph(
    values: Tensor, batch: Tensor, num_graphs: int, multiplicity: Tensor | None = None
) -> Tensor:
    """From `[N, D]` to `[B, D]`, counting each node `multiplicity` times."""
    if values.dim() != 2 or batch.shape != values.shape[:1]:
        raise ValueError(
            f"Node values of shape {list(values.shape)} need to be [nodes, classes], with one "
            f"entry of batch per node; batch has shape {list(batch.shape)}."
        )
    if multiplicity is not None:
        values = values * multiplicity[:, None]
    index = batch.long()[:, None].expand_as(values)
    return values.new_zeros(num_graphs, values.size(1)).scatter_add(0, index, values)


def count_graphs(batch: Tensor, num_graphs: int | None) -> int:
    if num_graphs is not None:
        return num_graphs
    return int(batch.max()) + 1 if len(batch) else 0


def reduce(losses: Tensor, reduction: Reduction) -> Tensor:
    """Reduce per-graph losses `[B]`. The mean of no graphs is 0."""
    if reduction == "none":
        return losses
    if reduction not in ("mean", "sum"):
        raise ValueError(f"reduction={reduction!r} is not known. Use 'mean', 'sum' or 'none'.")
    return losses.sum() / (max(len(losses), 1) if reduction == "mean" else 1)
