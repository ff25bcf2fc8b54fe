"""GPCD's four losses at once, in few operations: on a GPU, a step's time is that of its launches.

`paper.py` has them one by one, and the tests hold the two to the same values and gradients.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gpcd.losses.base import precise, sum_by_graph


def pooled_scores(
    scores: Tensor, batch: Tensor, num_graphs: int, multiplicity: Tensor | None = None
) -> Tensor:
    """`pool_scores`, with its first derivative written out."""
    return _Pool.apply(precise(scores), batch, num_graphs, multiplicity)  # type: ignore[no-untyped-call]


class _Pool(torch.autograd.Function):
    """`P = Σ m|δ|δ / S` with `S = Σ m|δ|`, so `∂P/∂δ = m sign(δ) (2δ - P) / S`."""

    @staticmethod
    def forward(
        ctx: Any, scores: Tensor, batch: Tensor, num_graphs: int, multiplicity: Tensor | None
    ) -> Tensor:
        signs = scores.sign() if multiplicity is None else scores.sign() * multiplicity[:, None]
        size = signs * scores
        sums = sum_by_graph(torch.cat([size * scores, size], 1), batch, num_graphs)
        weighted, total = sums.chunk(2, 1)
        pooled = weighted / total.clamp_min_(1e-12)
        ctx.save_for_backward(scores, batch, signs, pooled, total)
        return pooled

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        scores, batch, signs, pooled, total = ctx.saved_tensors
        slope = pooled.index_select(0, batch).sub_(scores, alpha=2).mul_(signs)
        return slope.mul_((-gradient / total).index_select(0, batch)), None, None, None


def count_causes(
    cause: Tensor, causes: int, batch: Tensor, num_graphs: int, multiplicity: Tensor | None = None
) -> Tensor:
    """Each graph's nodes in each cause `[B, C]`, from each node's cause or -1 `[N]`."""
    counts = torch.zeros(num_graphs * (causes + 1), device=cause.device)
    cell = cause.add(batch, alpha=causes + 1).add_(1)
    nodes = counts.new_ones(len(cell)) if multiplicity is None else multiplicity
    return counts.scatter_add_(0, cell, nodes).view(num_graphs, -1)[:, 1:]


def joint_losses(
    logits: Tensor,
    pooled: Tensor,
    candidates: Tensor,
    weights: Sequence[float],
    power: float = 1.0,
    teacher: tuple[Tensor, Tensor] | None = None,
) -> tuple[Tensor, ...]:
    """L_ce and L_o, and with a teacher L_v and L_g: each weighted, and a mean over graphs.

    Args:
        logits: The graph head's, `[B, D]`.
        pooled: `pooled_scores`, `[B, D]`.
        candidates: A count per class, `[B, D]`.
        weights: Of L_o, and with a teacher of L_v and L_g.
        power: λ.
        teacher: The mean of w `[B, D]`, and whether a graph has a matched node `[B, 1]`.
    """
    shares = candidates / candidates.sum(1, keepdim=True).clamp_min(1e-30)
    if teacher is None:
        values, factors = torch.stack([logits, pooled]).log_softmax(2), [shares, shares]
    else:
        votes, guided = teacher
        graph, node, cause = torch.stack([logits, pooled, votes]).log_softmax(2).unbind()
        values = torch.stack([graph, node, (power * cause).exp(), node])
        factors = [shares, shares, candidates.to(shares.dtype), cause.detach().exp() * guided]
    scales = [-weight / len(logits) for weight in (1, *weights)[: len(factors)]]
    return (torch.stack(torch._foreach_mul(factors, scales)) * values).sum((1, 2)).unbind()
