"""The four losses of the GPCD paper (Gao et al.), their parts, and the fit of the votes O."""

import torch
from torch import Tensor

from gpcd.losses.base import (
    LOG_FLOOR,
    Reduction,
    candidate_weights,
    count_graphs,
    counts_like,
    log_probabilities,
    precise,
    reduce,
    sum_by_graph,
)

_RIDGE = 0.1  # of the least-squares start, relative to a cause's mean sum of squared shares
_VOTE_RATE = 0.3  # of Adam, on votes whose mean is a graph's logits


def candidate_cross_entropy(
    logits: Tensor, candidates: Tensor, reduction: Reduction = "mean"
) -> Tensor:
    """L_ce (Eq. 1): `-(1/K) Σ_k log softmax(logits)[y_k]`, over a graph's K candidate labels.

    The paper's leading minus is dropped. Soft targets may stand in for counts.

    Args:
        logits: `[B, D]`.
        candidates: `[B, D]`, a count per class or a bool mask. An empty row costs 0.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.

    Examples:
        >>> import torch
        >>> logits = torch.tensor([[0.5, 0.25, 0.25]]).log()
        >>> candidate_cross_entropy(logits, torch.tensor([[1, 1, 0]]))  # -(log 0.5 + log 0.25) / 2
        tensor(1.0397)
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
    sums = sum_by_graph(torch.cat([size * scores, size], 1), batch, num_graphs, multiplicity)
    weighted, total = sums.chunk(2, 1)
    return weighted / total.clamp_min(1e-12)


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
        batch: Each node's graph, `[N]`.
        candidates: `[B, D]`.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
        multiplicity: `[N]`; how many nodes each row stands for. By default one.

    Examples:
        >>> import torch
        >>> scores = torch.tensor([[1.0, 0.0], [1.0, 0.0]])  # both nodes speak for class 0
        >>> node_level_loss(scores, torch.tensor([0, 0]), torch.tensor([[1, 0]]))
        tensor(0.3133)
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
    """The mean of w over all of a graph's nodes (Eq. 7, 9), from `[N, D]` to `[B, D]`.

    Args:
        votes: w, `[N, D]`; see `cause_votes`.
        batch: Each node's graph, `[N]`.
        num_graphs: B. Without it, `batch.max()` is read, which waits for a CUDA device.
        multiplicity: `[N]`; how many nodes each row stands for. By default one.
    """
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
        batch: Each node's graph, `[N]`.
        candidates: `[B, D]`.
        power: λ. Above 1 it rewards settling on one candidate.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
        multiplicity: `[N]`; how many nodes each row stands for. By default one.
    """
    pooled = pool_votes(votes, batch, len(candidates), multiplicity=multiplicity)
    return reduce(-_log_agreement(pooled, candidates, power).exp(), reduction)


def _log_agreement(logits: Tensor, candidates: Tensor, power: float) -> Tensor:
    """`log Σ_k p[y_k]^λ` `[B]`, with `p = softmax(logits)`. A graph's L_v is minus its exp."""
    if not power > 0:
        raise ValueError(f"power={power} must be positive. The paper uses 2 to 7.")
    log_counts = counts_like(candidates, logits).log().clamp_min(LOG_FLOOR)
    return (power * log_probabilities(logits) + log_counts).logsumexp(-1)


@torch.enable_grad()
def fit_votes(
    shares: Tensor,
    candidates: Tensor,
    power: float = 3.0,
    steps: int = 100,
    start: Tensor | None = None,
) -> Tensor:
    """The causes' votes O, fitted to all training graphs while the network is held still.

    `shares @ O` is each graph's mean of w (Eq. 7). Adam minimises the mean over graphs of
    `-log(Σ_k p[y_k]^λ) / λ`, with `p = softmax(shares @ O)`. The paper's L_v has no logarithm: its
    gradient vanishes while p is small, so it settles on a few classes and ignores the other graphs.

    Args:
        shares: The share of each graph's nodes that match each cause, `[n, C]`; see
            `gpcd.causes.cause_shares`. C may be 0.
        candidates: `[n, D]`. A graph with an empty row is ignored.
        power: λ. Above 1 it rewards settling on one candidate.
        steps: Of Adam, each on all graphs.
        start: The first O, `[C, D]`. A λ above 1 keeps many first guesses, so the default is a good
            one: the ridge regression of the candidates on the shares. The paper has δ(C*).

    Returns:
        O, `[C, D]`, without gradient.

    Examples:
        >>> import torch
        >>> shares = torch.tensor([[1.0, 0.0], [1.0, 0.0], [0.0, 1.0], [0.0, 1.0]])
        >>> candidates = torch.tensor([[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 0, 1]])
        >>> fit_votes(shares, candidates).argmax(1)  # the class that each cause's graphs share
        tensor([0, 2])
    """
    if shares.dim() != 2 or candidates.dim() != 2 or len(shares) != len(candidates):
        raise ValueError(
            f"shares has shape {list(shares.shape)} and candidates {list(candidates.shape)}. They "
            "must be [graphs, causes] and [graphs, classes]."
        )
    shares = precise(shares.detach())
    candidates, labelled = candidates.to(shares), candidates.any(1).to(shares.device)
    shares, candidates = shares[labelled], candidates[labelled]
    if not shares.any():
        return shares.new_zeros(shares.size(1), candidates.size(1))
    with torch.autocast(shares.device.type, enabled=False):
        first = _least_squares(shares, candidates) if start is None else start
        votes = first.detach().to(shares, copy=True).requires_grad_()
        adam = torch.optim.Adam([votes], _VOTE_RATE, fused=True)
        for _ in range(steps):
            adam.zero_grad()
            (-_log_agreement(shares @ votes, candidates, power).mean() / power).backward()
            adam.step()
    return votes.detach()


def _least_squares(shares: Tensor, candidates: Tensor) -> Tensor:
    """Votes that predict each class's excess share of the candidates, as logits of spread 1."""
    weights, gram = candidate_weights(candidates), shares.T @ shares
    gram.diagonal().add_(_RIDGE * gram.diagonal().mean())
    votes = torch.linalg.solve(gram, shares.T @ (weights - weights.mean(0)))
    return votes / (shares @ votes).std().clamp_min(1e-4)


def guidance_loss(
    scores: Tensor,
    votes: Tensor,
    batch: Tensor,
    num_graphs: int | None = None,
    reduction: Reduction = "mean",
    *,
    logits: Tensor | None = None,
    pooled: bool = False,
    matched: Tensor | None = None,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """L_g (Eq. 9): `-Σ_c t_c log softmax(pool_scores(δ))_c`, with `t = softmax(pool_votes(w))`.

    The equation's arguments are swapped, as the paper's text asks: the causes' prediction t is
    the target, and gets no gradient. A graph with no matched node costs 0.

    Args:
        scores: δ, `[N, D]` in [-1, 1].
        votes: w, `[N, D]`; or with `pooled`, each graph's mean of w, `[B, D]`.
        batch: `[N]`.
        num_graphs: B, as for `pool_scores`. With `pooled` it is known.
        reduction: `mean`, `sum` or `none`, over the graphs.
        logits: The graph head's, `[B, D]`. If given, their cross-entropy against t is added.
        pooled: Whether `votes` has a row for each graph, as `shares @ fit_votes(...)` has.
        matched: A bool for each row of `votes`. By default, the rows that are not all zero.
        multiplicity: `[N]`; how many nodes each row of `scores` stands for.
    """
    if not pooled and votes.shape != scores.shape:
        raise ValueError(f"votes has shape {list(votes.shape)}, but scores {list(scores.shape)}.")
    teacher = votes.detach()
    guided = teacher.any(-1, keepdim=True) if matched is None else matched[:, None]
    if not pooled:
        num_graphs = count_graphs(batch, num_graphs)
        teacher = pool_votes(teacher, batch, num_graphs, multiplicity=multiplicity)
        guided = sum_by_graph(guided.float(), batch, num_graphs) > 0
    target = log_probabilities(teacher).exp() * guided
    loss = node_level_loss(scores, batch, target, reduction, multiplicity=multiplicity)
    return loss if logits is None else loss + candidate_cross_entropy(logits, target, reduction)
