"""Node features computed from the edges alone."""

from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpcd.graphs import PackedGraphs
from gpcd.graphs.sparse import to_matrix
from gpcd.system.progress import progress
from gpcd.system.spill import stacked

STRUCTURAL_FEATURES = (
    "log degree",
    "mean of the neighbours' log degrees",
    "spread of the neighbours' log degrees",
    "least of the neighbours' log degrees",
    "greatest of the neighbours' log degrees",
    "clustering coefficient",
    "degree over graph size",
    "log graph size",
)
_POOLINGS = ("sum", "mean", "min", "max")


def structural_features(graphs: PackedGraphs) -> Tensor:
    """`[N, 8]`, in the order of `STRUCTURAL_FEATURES`. "Log degree" is log(1 + degree).

    Directions, weights, repeated edges and self-loops are ignored. Nodes that a symmetry of the
    graph exchanges get equal features.
    """
    chunks = progress(graphs.chunks(), "Describing the structure")
    return stacked(torch.from_numpy(_of_chunk(chunk)).float() for chunk in chunks)


def weight_features(graphs: PackedGraphs, scale: float) -> Tensor:
    """`[N, 4]`: log(1 + w / `scale`) for the sum, mean, least and greatest of a node's weights."""
    weight = torch.ones(len(graphs.source)) if graphs.weight is None else graphs.weight
    weight, degree = weight.double() / scale, graphs.row_ptr.diff()
    pooled = [torch.segment_reduce(weight, how, lengths=degree, unsafe=True) for how in _POOLINGS]
    return torch.stack(pooled, 1).where(degree[:, None] > 0, 0).log1p().float()


def _of_chunk(graphs: PackedGraphs) -> NDArray[np.float64]:
    links = _simple(to_matrix(graphs))
    degree = np.diff(links.indptr)
    log_degree, neighbours = np.log1p(degree), np.maximum(degree, 1)
    around = log_degree[links.indices]

    def over_neighbours(operation: np.ufunc, values: NDArray[np.float64]) -> NDArray[np.float64]:
        result = np.zeros(len(degree))
        result[degree > 0] = operation.reduceat(values, links.indptr[:-1][degree > 0])
        return result

    mean = over_neighbours(np.add, around) / neighbours
    variance = over_neighbours(np.add, (around - np.repeat(mean, degree)) ** 2) / neighbours
    size = np.repeat(graphs.sizes.numpy(), graphs.sizes.numpy())
    columns = [
        log_degree,
        mean,
        np.sqrt(variance).round(9),  # rounding error would set equivalent nodes apart
        over_neighbours(np.minimum, around),
        over_neighbours(np.maximum, around),
        2 * _triangles(links, degree) / np.maximum(degree * (degree - 1.0), 1),
        degree / size,
        np.log(size),
    ]
    return np.stack(columns, 1)


def _simple(matrix: Any) -> Any:
    """The 0/1 matrix of the undirected graph without self-loops."""
    pattern = scipy.sparse.csr_array(
        (np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), matrix.shape
    )
    upper = scipy.sparse.triu(pattern + pattern.T, 1, format="csr")
    return (upper + upper.T).astype(np.float32)


def _triangles(links: Any, degree: NDArray[np.int32]) -> NDArray[np.float64]:
    """The triangles at each node. Edges point up the order of degrees, which keeps hubs cheap."""
    rank = np.argsort(np.argsort(degree, kind="stable"))
    up = links.copy()
    up.data = (np.repeat(rank, degree) < rank[links.indices]).astype(np.float32)
    up.eliminate_zeros()
    ends, middles = (up @ up) * up, (up.T @ up) * up
    return (ends.sum(0) + ends.sum(1) + middles.sum(1)).astype(np.float64)
