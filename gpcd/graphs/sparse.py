"""Whole-set operations on packed graphs, through SciPy."""

from typing import Any

import numpy as np
import scipy.sparse
import torch

from gpcd.graphs.packed import PackedGraphs, concatenate


def to_matrix(graphs: PackedGraphs) -> Any:
    """The block-diagonal `[N, N]` CSR array whose row v holds the edges that end at v."""
    first_node = np.repeat(graphs.node_ptr[:-1].int().numpy(), graphs.edge_ptr.diff().numpy())
    weight = torch.ones(len(graphs.source)) if graphs.weight is None else graphs.weight
    parts = weight.numpy(), graphs.source.numpy() + first_node, graphs.row_ptr.int().numpy()
    return scipy.sparse.csr_array(parts, shape=(len(graphs.x), len(graphs.x)))


def from_matrix(matrix: Any, x: torch.Tensor, node_ptr: torch.Tensor) -> PackedGraphs:
    """The inverse of `to_matrix`."""
    row_ptr = torch.from_numpy(matrix.indptr).long()
    first_node = np.repeat(node_ptr[:-1].int().numpy(), row_ptr[node_ptr].diff().numpy())
    source = torch.from_numpy(matrix.indices - first_node).int()
    return PackedGraphs(x, node_ptr, row_ptr, source, torch.from_numpy(matrix.data).float())


def normalised(graphs: PackedGraphs) -> PackedGraphs:
    """The graphs with Â's entries as their weights; see `adjacency.normalise`."""
    values = []
    for chunk in graphs.chunks():
        matrix = to_matrix(chunk)
        degree = matrix @ np.ones(matrix.shape[0])
        scale = (np.where(degree > 0, degree, np.inf) ** -0.5).astype(np.float32)
        both_ends = np.repeat(scale, np.diff(matrix.indptr)) * scale[matrix.indices]
        values.append(torch.from_numpy(both_ends * matrix.data))
    return PackedGraphs(graphs.x, graphs.node_ptr, graphs.row_ptr, graphs.source, torch.cat(values))


def transposed(graphs: PackedGraphs) -> PackedGraphs:
    """The edges reversed, without features. Undirected graphs come back as the same object."""
    chunks = graphs.chunks()
    if all(_is_symmetric(to_matrix(chunk)) for chunk in chunks):
        return graphs
    return concatenate(from_matrix(to_matrix(c).T.tocsr(), c.x[:, :0], c.node_ptr) for c in chunks)


def _is_symmetric(matrix: Any) -> bool:
    """Freivalds' test: only a symmetric matrix treats a random vector as its transpose does."""
    probe = np.random.default_rng(0).uniform(1, 2, matrix.shape[0])
    return bool(np.allclose(matrix @ probe, probe @ matrix, rtol=1e-12, atol=0))
