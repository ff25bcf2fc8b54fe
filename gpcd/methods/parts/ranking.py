"""Choosing some nodes or edges in every graph of a batch at once."""

import numpy as np
import torch
from scipy.sparse import coo_array, csgraph
from torch import Tensor

from gpcd.graphs import GraphBatch


def highest_per_graph(scores: Tensor, ptr: Tensor, counts: Tensor) -> Tensor:
    """Marks the `counts[g]` highest of `scores[ptr[g]:ptr[g + 1]]`. Ties go to the earlier."""
    graph = torch.repeat_interleave(ptr.diff(), output_size=len(scores))
    # The bits of a float order as it does, once those of a negative one are flipped. So a single
    # integer sort orders by graph and then by score. Unlike -x, 0 - x never gives -0.
    bits = (0 - scores.detach().float()).view(torch.int32)
    order = (graph * 2**32 + torch.where(bits < 0, bits ^ 0x7FFFFFFF, bits)).argsort(stable=True)
    leading = torch.arange(len(scores), device=scores.device) < (ptr[:-1] + counts)[graph]
    return torch.empty_like(leading).scatter_(0, order, leading)


def share_of(sizes: Tensor, share: float, *, round_up: bool = False) -> Tensor:
    """`⌊share · size⌋` or `⌈share · size⌉`, in integers, so that 0.6 of 5 is 3 either way."""
    parts = round(share * 10**6) * sizes.long()
    return (parts + (10**6 - 1) * round_up) // 10**6


def random_nodes(batch: GraphBatch, counts: Tensor) -> Tensor:
    """Marks `counts[g]` nodes of graph g, drawn uniformly; `[N]`."""
    return highest_per_graph(torch.rand(len(batch.x), device=batch.x.device), batch.ptr, counts)


def nearby_nodes(batch: GraphBatch, counts: Tensor, hops: int | None = None) -> Tensor:
    """Marks the `counts[g]` nodes of graph g that are fewest hops from a random one; `[N]`.

    They are connected, unless that node's component is too small: then random others fill up.
    Hops follow the edges' direction.

    Args:
        hops: Search this far, and never wait for a CUDA device to learn whether that is enough.
    """
    reached = random_nodes(batch, counts.clamp_max(1)).float()[:, None]
    closeness = reached + torch.rand_like(reached) / 2
    rows = batch.adjacency.matrix
    rows = rows._replace(value=torch.ones_like(rows.value, dtype=torch.float32))
    for _ in range(len(reached) if hops is None else hops):
        before, reached = reached, rows.times(reached).add_(reached).sign_()
        if hops is None:
            wanting = batch.pool(before, "sum")[:, 0] < counts
            if not ((reached > before)[:, 0] & wanting[batch.batch]).any():
                break
        closeness += reached
    return highest_per_graph(closeness[:, 0], batch.ptr, counts)


def enough_hops(batch: GraphBatch) -> int:
    """Twice the reach of one node in each component: no undirected graph has a longer distance."""
    source, target = batch.edge_index.cpu().int().numpy()  # SciPy 1.13 takes no wider indices
    edges = coo_array((np.ones(len(source)), (source, target)), shape=[len(batch.x)] * 2)
    roots = np.unique(csgraph.connected_components(edges, directed=False)[1], return_index=True)[1]
    return 2 * int(csgraph.dijkstra(edges, False, roots, unweighted=True, min_only=True).max())
