"""Potential causes: clusters of node embeddings on which the node head δ holds one opinion."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor

__all__ = ["Causes", "Nodes", "cause_shares", "elbow_kmeans", "extract_causes", "match_causes"]

_STEP = 10  # Algorithm 1 tries k = 1, 11, 21, ...
_LLOYD_ITERATIONS = 3  # for each k; the centres of smaller k carry on from where they were
_POOL = 4  # the centres are refined on a sample this many times that of the elbow search


class Nodes(NamedTuple):
    """Embeddings `[N, H]`, their δ `[N, D]`, and how many nodes each row stands for `[N]`.

    Attributes:
        embeddings: ψ(G), `[N, H]`.
        scores: δ of those, `[N, D]`.
        multiplicity: `[N]`; how many nodes each row stands for. By default one.
    """

    embeddings: Tensor
    scores: Tensor
    multiplicity: Tensor | None = None

    @property
    def weights(self) -> Tensor:
        ones = torch.ones(len(self.scores), device=self.scores.device)
        return ones if self.multiplicity is None else self.multiplicity


@dataclass(frozen=True)
class Causes:
    """The C clusters that passed the Δ test.

    Attributes:
        centres: C*, the mean embedding of each one's members, `[C, H]`.
        sizes: Their numbers of members, `[C]`.
        clusters: How many clusters were tested.
        error: The mean squared distance of all unit-length embeddings to their cluster's centre.
        coverage: The share of all nodes that are members of a cause.
    """

    centres: Tensor
    sizes: Tensor
    clusters: int
    error: float
    coverage: float


def elbow_kmeans(
    points: Tensor, tolerance: float = 0.28, max_clusters: int = 201, seed: int = 0
) -> Tensor:
    """Algorithm 1: K-Means with k = 1, 11, 21, ... until the mean squared error is in tolerance.

    The paper has no cap on k, and starts each k afresh. Here each k starts from the centres of
    the last, plus points drawn with probability proportional to their squared error, as in
    k-means++.

    Args:
        points: `[N, H]`.
        tolerance: The mean squared error at which the search stops.
        max_clusters: The largest k to try.
        seed: Decides the points that are drawn.

    Returns:
        The centres `[k, H]`, with k at most the number of distinct points.
    """
    data, random = points.detach().float().cpu().numpy(), np.random.default_rng(seed)
    centres, labels = data.mean(0, keepdims=True), np.zeros(len(data), np.int64)
    for _ in range(max_clusters):  # the bound matters only if clusters keep emptying
        residual = data - centres[labels]
        errors = np.einsum("nh,nh->n", residual, residual).astype(np.float64)
        if errors.mean() <= max(tolerance, 1e-10) or len(centres) >= max_clusters:
            break
        more = min(_STEP, max_clusters - len(centres))
        drawn = data[random.choice(len(data), more, p=errors / errors.sum())]
        start = np.concatenate([centres, np.unique(drawn, axis=0)])
        centres, labels = _lloyd(data, start[: len(data)])
    return torch.from_numpy(centres).to(points.device)


def _lloyd(
    data: NDArray[np.float32], start: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    """The centres and labels after a few steps of K-Means, without the empty clusters."""
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    kmeans = KMeans(len(start), init=start, n_init=1, max_iter=_LLOYD_ITERATIONS, tol=0)
    with _two_threads(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # about empty clusters
        kmeans.fit(data)
    used, labels = np.unique(kmeans.labels_, return_inverse=True)
    return kmeans.cluster_centers_[used], labels


def extract_causes(
    chunks: Iterable[Nodes],
    threshold: float = 0.15,
    *,
    agreement: float = 0.9,
    tolerance: float = 0.01,
    max_clusters: int = 201,
    sample_size: int = 4096,
    seed: int = 0,
) -> Causes:
    """Cluster unit-length embeddings (Eq. 4), and keep the clusters that pass Eq. 5 or 6.

    A cluster passes if, for some class, δ > Δ for a share `agreement` of its members, or
    δ < -Δ for that share. The paper asks this of all members. Empty clusters never pass.

    k is searched on `sample_size` nodes and the centres refined on four times as many; every node
    is then assigned and tested. The chunks are read once and not kept, so memory does not grow
    with the data.

    Args:
        chunks: All nodes, in chunks of random order. One chunk will do.
        threshold: Δ.
        agreement: The share of a cluster's members that must pass Δ.
        tolerance: α of Algorithm 1. The paper's 0.28 can leave fewer causes than classes.
        max_clusters: The most clusters that Algorithm 1 tries.
        sample_size: The nodes on which it searches for k.
        seed: Of the sample and the first centres.
    """
    stream = iter(chunks)
    first = list(_take(stream, _POOL * sample_size))
    if not first:
        raise ValueError("There are no nodes to extract causes from.")
    pool = _sample(first, _POOL * sample_size, seed)
    rough = elbow_kmeans(pool[:sample_size], tolerance, max_clusters, seed)
    refined, _ = _lloyd(pool.cpu().numpy(), rough.cpu().numpy())
    centres = torch.from_numpy(refined).to(pool.device)

    return select_causes(chain(first, stream), centres, threshold, agreement)


def select_causes(
    chunks: Iterable[Nodes], centres: Tensor, threshold: float, agreement: float
) -> Causes:
    """The Δ test of `extract_causes`, for given `centres` `[k, H]` of unit-length embeddings."""
    # Per cluster: its members, their squared error, those above Δ and below -Δ for each class.
    tally = centres.new_zeros(len(centres), 1, dtype=torch.float64)
    sums = torch.zeros_like(centres)
    for nodes in chunks:
        embeddings, weights = nodes.embeddings.detach().float(), nodes.weights[:, None]
        cluster, error = _assign(embeddings, centres)
        opinions = [nodes.scores > threshold, nodes.scores < -threshold]
        facts = torch.cat([torch.ones_like(error), error, *opinions], 1) * weights
        tally = tally + _sum_by(cluster, facts, len(centres))
        sums += _sum_by(cluster, embeddings * weights, len(centres))

    sizes, errors, agreeing = tally[:, 0], tally[:, 1], tally[:, 2:].amax(1)
    passed = (sizes > 0) & (agreeing >= agreement * sizes - 1e-9)
    return Causes(
        centres=sums[passed] / sizes[passed, None].float(),
        sizes=sizes[passed].round().long(),
        clusters=int((sizes > 0).sum()),
        error=float(errors.sum() / sizes.sum()),
        coverage=float(sizes[passed].sum() / sizes.sum()),
    )


@torch.no_grad()
def match_causes(embeddings: Tensor, centres: Tensor, similarity: float = 0.8) -> Tensor:
    """Eq. 8: each node's most similar cause by cosine, or -1 if none reaches β.

    Args:
        embeddings: `[N, H]`.
        centres: C*, `[C, H]`. C may be 0.
        similarity: β.

    Returns:
        `[N]`.
    """
    if len(centres) == 0:
        return torch.full((len(embeddings),), -1, device=embeddings.device)
    embeddings = embeddings.float()
    best, cause = (embeddings @ F.normalize(centres.float()).T).max(1)
    cosine = best / embeddings.norm(dim=1).clamp_min(1e-12)
    return torch.where(cosine >= similarity, cause, -1)


@torch.no_grad()
def cause_shares(
    embeddings: Tensor,
    batch: Tensor,
    centres: Tensor,
    similarity: float = 0.8,
    *,
    num_graphs: int | None = None,
    multiplicity: Tensor | None = None,
) -> Tensor:
    """The share of each graph's nodes that `match_causes` gives to each cause.

    Multiplied by the causes' votes O, it is the graph's mean of w (Eq. 7 to 9).

    Args:
        embeddings: `[N, H]`.
        batch: Each node's graph, `[N]`.
        centres: C*, `[C, H]`. C may be 0.
        similarity: β.
        num_graphs: B. By default, one more than the largest entry of `batch`.
        multiplicity: `[N]`; how many nodes each row stands for.

    Returns:
        `[B, C]`. A row sums to the share of the graph's nodes that match any cause.
    """
    graphs = int(batch.max()) + 1 if num_graphs is None else num_graphs
    columns = len(centres) + 1  # the first is for the nodes that match no cause
    cell = batch * columns + match_causes(embeddings, centres, similarity) + 1
    counts = torch.zeros(graphs * columns, device=batch.device)
    nodes = counts.new_ones(len(cell)) if multiplicity is None else multiplicity.float()
    counts = counts.scatter_add_(0, cell, nodes).view(graphs, columns)
    return counts[:, 1:] / counts.sum(1, keepdim=True).clamp_min(1)


def _take(stream: Iterator[Nodes], rows: int) -> Iterator[Nodes]:
    for nodes in stream:
        yield nodes
        if (rows := rows - len(nodes.scores)) <= 0:
            return


def _sample(chunks: list[Nodes], size: int, seed: int) -> Tensor:
    """`size` unit-length embeddings, drawn evenly over the nodes that the rows stand for."""
    weights = torch.cat([nodes.weights for nodes in chunks])
    rows = torch.repeat_interleave(weights.round().long().cpu())
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[:size]]
    return F.normalize(torch.cat([nodes.embeddings.detach() for nodes in chunks])[rows].float())


def _assign(embeddings: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """The nearest centre `[N]` to each embedding at unit length, and the squared distance."""
    length = embeddings.norm(dim=1, keepdim=True)
    unit = embeddings / length.clamp_min(1e-12)
    distance, cluster = torch.addmm(centres.square().sum(1), unit, centres.T, alpha=-2).min(1)
    return cluster, (distance[:, None] + (length > 0)).clamp_min(0)


def _sum_by(cluster: Tensor, values: Tensor, clusters: int) -> Tensor:
    index = cluster[:, None].expand_as(values)
    return values.new_zeros(clusters, values.size(1)).scatter_add_(0, index, values)


def _two_threads() -> AbstractContextManager[object]:
    """Above two threads, K-Means adds its partial sums in an order that varies from run to run."""
    return _thread_pools().limit(limits=min(2, torch.get_num_threads()), user_api="openmp")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
