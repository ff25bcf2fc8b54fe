"""Random views of a batch, for contrastive learning. No view leaves a graph without nodes."""

from dataclasses import replace

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.methods.parts.ranking import nearby_nodes, random_nodes, share_of

_PRIME = 2**31 - 1


def drop_nodes(batch: GraphBatch, share: float) -> GraphBatch:
    """Without `⌊share · n⌋` random nodes of each graph."""
    return _cut(batch, nodes=random_nodes(batch, _survivors(batch, share)))


def drop_edges(batch: GraphBatch, share: float) -> GraphBatch:
    """Without each edge, in both its directions, with probability `share`."""
    return _cut(batch, edges=_edge_lots(batch) >= share)


def drop_features(batch: GraphBatch, share: float) -> GraphBatch:
    """With each feature entry set to 0 with probability `share`."""
    return batch.with_features(batch.x * (torch.rand_like(batch.x) >= share))


def mixed_view(batch: GraphBatch, share: float) -> GraphBatch:
    """Each graph under one of GraphCL's four operations, drawn uniformly.

    They drop `share` of the nodes; drop that share of the edges; keep a connected subgraph of
    `1 - share` of the nodes; or overwrite `share` of the nodes' features with N(0.5, 0.5²) noise.
    """
    operation = torch.randint(4, (batch.num_graphs,), device=batch.x.device)
    of_node, survivors = operation[batch.batch], _survivors(batch, share)
    spared, connected = random_nodes(batch, survivors), nearby_nodes(batch, survivors)
    nodes = (spared | (of_node != 0)) & (connected | (of_node != 2))
    edges = (_edge_lots(batch) >= share) | (of_node != 1).index_select(0, batch.edge_index[1])
    overwritten = (~spared & (of_node == 3)).nonzero().flatten()
    noise = batch.x.new_empty(len(overwritten), batch.x.size(1)).normal_(0.5, 0.5)
    return _cut(batch.with_features(batch.x.index_copy(0, overwritten, noise)), nodes, edges)


def _survivors(batch: GraphBatch, share: float) -> Tensor:
    sizes = batch.ptr.diff()
    return (sizes - share_of(sizes, share)).clamp_min(1)


def _edge_lots(batch: GraphBatch) -> Tensor:
    """A uniform number for each edge, the same in both directions, with no search for pairs."""
    keys = torch.randint(1, _PRIME, (len(batch.x),), device=batch.x.device)
    source, target = batch.edge_index
    return keys.index_select(0, source) * keys.index_select(0, target) % _PRIME / (_PRIME + 256)


def _cut(batch: GraphBatch, nodes: Tensor | None = None, edges: Tensor | None = None) -> GraphBatch:
    """`batch.subgraph` for cuts that keep undirected graphs so, whose gradient is then cheaper."""
    view = batch.subgraph(nodes=nodes, edges=edges)
    if batch.adjacency.transpose is not batch.adjacency.matrix:
        return view
    return replace(view, adjacency=replace(view.adjacency, transpose=view.adjacency.matrix))
