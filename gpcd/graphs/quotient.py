"""Merging the nodes of a graph that a network of given depth cannot tell apart.

Colour refinement starts from each node's features, and in each round adds the weighted colours
of its in-neighbours. Nodes of one colour after r rounds get the same output from any r layers
of the form `f(h, Â h)`. So one node per colour is enough, if its edges are summed by colour.
Colours are 64-bit hashes.
"""

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gpcd.graphs.hashing import mix
from gpcd.graphs.packed import PackedGraphs, concatenate
from gpcd.graphs.sparse import from_matrix, to_matrix
from gpcd.system.progress import progress


def merge_equivalent(graphs: PackedGraphs, depth: int) -> tuple[PackedGraphs, Tensor]:
    """The quotient of graphs whose weights are Â, and the nodes `[N']` behind each of its nodes."""
    counts = []

    def merged(chunk: PackedGraphs) -> PackedGraphs:
        quotient, behind = _merge(chunk, depth)
        counts.append(behind)
        return quotient

    return concatenate(map(merged, progress(graphs.chunks(), "Merging nodes"))), torch.cat(counts)


def _merge(graphs: PackedGraphs, depth: int) -> tuple[PackedGraphs, Tensor]:
    matrix = to_matrix(graphs)
    edge_hashes = mix(matrix.data.view(np.uint32).astype(np.uint64)) | np.uint64(1)
    links = scipy.sparse.csr_array((edge_hashes, matrix.indices, matrix.indptr), matrix.shape)
    colour = mix(graphs.graph_of_node.numpy().astype(np.uint64))
    for column in graphs.x.T:
        colour = mix(colour + column.contiguous().numpy().view(np.uint32))
    for _ in range(depth):
        colour = mix(mix(colour) + links @ colour)

    _, first, group, counts = np.unique(
        colour, return_index=True, return_inverse=True, return_counts=True
    )
    order = first.argsort()  # keeps each graph's nodes together
    kept, group = first[order], order.argsort()[group].astype(np.int32)
    rows = np.arange(len(group) + 1, dtype=np.int32)
    membership = scipy.sparse.csr_array((np.ones(len(group)), group, rows), (len(group), len(kept)))
    node_ptr = torch.from_numpy(np.searchsorted(kept, graphs.node_ptr.numpy()))
    quotient = from_matrix(matrix[kept] @ membership, graphs.x[kept], node_ptr)
    return quotient, torch.from_numpy(counts[order]).float()
