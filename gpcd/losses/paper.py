"""The four losses of the GPCD paper (Gao et al.), and their parts."""

import torch
from torch import Tensor

from gpcd.losses.base import (
    Reduction,
    candidate_weights,
    count_graphs,
    counts_like,
    log_probabilities,
    precise,
    reduce,
    sum_by_graph,
)


def candidate_cross_entropy(
    logits: Tensor, candidates: Tensor, reduction: Reduction = "mean"
) -> Tensor:
    """L_ce (Eq. 1): `-(1/K) Σ_k log softmax(logits)[y_k]`, over a graph's K candidate labels.

    The paper's leading minus is dropped. Soft targets may stand in for counts.

    Args:
        logits: `[B, D]`.
        candidates: `[B, D]`, a count per class or a bool mask. An empty row costs 0.
    """
    weights = candidate_weights(counts_like(candidates, logits))
    return reduce(-(weights * log_probabilities(logits)).sum(-1), reduction)


def pool_scores(
    scores: Tensor,
    batch: Tensor,
    num_graphs: int | None = None,
    *,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """The sum under the mask M (Eq. 2, 3): `Σ|δ|δ / Σ|δ|` per class, and 0 where all δ are 0.

    Args:
        scores: δ, `[N, D]` in [-1, 1].
        batch: Each node's graph, `[N]`.
        num_graphs: B. Without it, `batch.max()` is read, which waits for a CUDA device.
        multiplicity: `[N]`; how many nodes each row stands for.

    Returns:
        `[B, D]`.
    """
    scores, num_graphs = precise(scores), count_graphs(batch, num_graphs)
    size = scores.abs()
    weighted = sum_by_graph(size * scores, batch, num_graphs, multiplicity)
    return weighted / sum_by_graph(size, batch, num_graphs, multiplicity).clamp_min(1e-12)


def node_level_loss(
    scores: Tensor,
    batch: Tensor,
    candidates: Tensor,
    reduction: Reduction = "mean",
    *,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """L_o (Eq. 2): L_ce of `pool_scores(scores)`. The paper's undefined `norm` is a softmax.

    Args:
        scores: δ, `[N, D]` in [-1, 1].
        batch: `[N]`.
        candidates: `[B, D]`.
    """
    pooled = pool_scores(scores, batch, len(candidates), multiplicity=multiplicity)
    return candidate_cross_entropy(pooled, candidates, reduction)


def cause_votes(vectors: Tensor, cause: Tensor) -> Tensor:
    """w (Eq. 8): each node's row of O, or zeros for a node that matches no cause.

    Args:
        vectors: O, `[C, D]`. C may be 0.
        cause: Each node's cause, or -1, `[N]`; see `gpcd.causes.match_causes`.

    Returns:
        `[N, D]`.
    """
    padded = torch.cat([vectors.new_zeros(1, vectors.size(1)), vectors])
    return padded.gather(0, (cause + 1)[:, None].expand(-1, vectors.size(1)))


def pool_votes(
    votes: Tensor,
    batch: Tensor,
    num_graphs: int | None = None,
    *,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """The mean of w over all of a graph's nodes (Eq. 7, 9), from `[N, D]` to `[B, D]`."""
    votes, num_graphs = precise(votes), count_graphs(batch, num_graphs)
    total = sum_by_graph(votes, batch, num_graphs, multiplicity)
    sizes = sum_by_graph(votes.new_ones(len(votes), 1), batch, num_graphs, multiplicity)
    return total / torch.where(sizes > 0, sizes, 1)


def cause_vote_loss(
    votes: Tensor,
    batch: Tensor,
    candidates: Tensor,
    power: float = 3.0,
    reduction: Reduction = "mean",
    *,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """L_v (Eq. 7, as expanded in Eq. 22): `-Σ_k p[y_k]^λ`, with `p = softmax(pool_votes(w))`.

    The loss lies in [-K, 0]. The softmax is ours: `epow` is undefined for negative numbers.

    Args:
        votes: w, `[N, D]`; see `cause_votes`.
        batch: `[N]`.
        candidates: `[B, D]`.
        power: λ. Above 1 it rewards settling on one candidate.
    """
    if not power > 0:
        raise ValueError(f"power={power} must be positive. The paper uses 2 to 7.")
    pooled = pool_votes(votes, batch, len(candidates), multiplicity=multiplicity)
    sharpened = (power * log_probabilities(pooled)).exp()
    return reduce(-(counts_like(candidates, pooled) * sharpened).sum(-1), reduction)


def guidance_loss(
    scores: Tensor,
    votes: Tensor,
    batch: Tensor,
    num_graphs: int | None = None,
    reduction: Reduction = "mean",
    *,
    matched: Tensor | None = None,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """L_g (Eq. 9): `-Σ_c t_c log softmax(pool_scores(δ))_c`, with `t = softmax(pool_votes(w))`.

    The equation's arguments are swapped, as the paper's text asks: the causes' prediction t is
    the target, and gets no gradient. A graph with no matched node costs 0.

    Args:
        scores: δ, `[N, D]` in [-1, 1].
        votes: w, `[N, D]`.
        batch: `[N]`.
        matched: `[N]`, bool. By default, the nodes whose vote is not all zero.
    """
    if votes.shape != scores.shape:
        raise ValueError(f"votes has shape {list(votes.shape)}, but scores {list(scores.shape)}.")
    num_graphs = count_graphs(batch, num_graphs)
    matched = (votes != 0).any(-1) if matched is None else matched
    guided = sum_by_graph(matched[:, None].float(), batch, num_graphs) > 0
    teacher = pool_votes(votes.detach(), batch, num_graphs, multiplicity=multiplicity)
    pooled = pool_scores(scores, batch, num_graphs, multiplicity=multiplicity)
    return candidate_cross_entropy(pooled, log_probabilities(teacher).exp() * guided, reduction)
