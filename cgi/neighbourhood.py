"""A graph as the choosers see it: who hears whom, and how alike their features are."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
import torch
from numpy.typing import NDArray

from .errors import CGIError

Array = NDArray[Any]
CHUNK = 2**22
"""How many feature values are gathered at a time."""


class Neighbourhood:
    """The edges and features of a graph on the CPU, without self-loops and without labels.

    A node's neighbours are the sources of its incoming edges. Weights count by their size,
    relative to the mean weight.
    """

    def __init__(self, data: Any) -> None:
        source, target = data.edge_index.cpu().numpy()
        weight = np.ones(len(source), dtype=np.float32)
        if data.edge_weight is not None:
            weight = data.edge_weight.detach().float().abs().cpu().numpy()
        if not np.isfinite(weight).all():
            raise CGIError("edge_weight holds NaN or infinite values.")
        keep, self._x = (source != target) & (weight > 0), data.x.detach()
        entries = (_mean_one(weight[keep]), (target[keep], source[keep]))
        self.plain = scipy.sparse.csr_array(entries, shape=(len(data.x),) * 2)

    @cached_property
    def similar(self) -> Any:
        """`plain`, with each weight multiplied by the similarity of its ends, if positive."""
        edges, (unit, offset, scale) = self.plain.tocoo(), self._features
        step = max(1, CHUNK * unit.shape[0] // max(unit.size, 1))
        products = np.zeros(edges.nnz, dtype=np.float32)
        for start in range(0, edges.nnz, step):
            part = slice(start, start + step)
            products[part] = (unit[edges.row[part]] * unit[edges.col[part]]).sum(1)
        products -= offset[edges.row] + offset[edges.col]
        similarity = np.maximum(products * scale[edges.row] * scale[edges.col], 0)
        weight = _mean_one(edges.data * similarity)
        return scipy.sparse.csr_array((weight, (edges.row, edges.col)), shape=edges.shape)

    def class_similarity(self, known: Array) -> Array:
        """`[N, C]`: each node's mean similarity to the other nodes that are known to be in a class.

        Args:
            known: `[N, C]`, the shares of a labelled node's vote, and otherwise 0.
        """
        unit, offset, scale = self._features
        members = known * scale[:, None]
        sums = unit @ (unit.T @ members) - offset[:, None] * members.sum(0) - offset @ members
        sums = sums * scale[:, None] - known * (scale > 0)[:, None]
        others = known.sum(0) - known
        return np.where(others > 0, sums / np.maximum(others, 1), 0)

    @cached_property
    def _features(self) -> tuple[Any, Array, Array]:
        """u, a and s such that the similarity of i and j is (u_i · u_j − a_i − a_j) s_i s_j.

        That is the cosine of u_i − ū and u_j − ū, where u is x at length 1. Centring in this
        form keeps sparse features sparse.
        """
        x = _as_matrix(self._x)
        length = np.sqrt((x * x).sum(1))
        unit = scipy.sparse.diags_array(1 / np.maximum(length, 1e-12)) @ x
        centre = unit.sum(0, dtype=np.float64) / len(length)
        offset = unit @ centre.astype(np.float32) - np.float32(centre @ centre / 2)
        spread = (length > 0) - 2 * offset
        # A node without features, or with the average ones, resembles no other.
        usable = (length > 0) & (spread > 1e-4)
        return unit, offset, (usable / np.sqrt(np.maximum(spread, 1e-4))).astype(np.float32)


def votes(weights: Any, beliefs: Array) -> tuple[Array, Array]:
    """P B and (P² − diag P²) B, with P = `weights` / (weighted degree + 1) and B `[N, C]`.

    Neither depends on a node's own belief, so a held-out node never votes for itself. The 1
    makes few neighbours count for less than many.
    """
    step = scipy.sparse.diags_array(1 / (weights.sum(1) + 1)) @ weights
    near = step @ beliefs
    return near, step @ near - (step * step.T).sum(1)[:, None] * beliefs


def _mean_one(weight: Array) -> Array:
    return weight / weight.mean() if weight.any() else weight


def _as_matrix(x: torch.Tensor) -> Any:
    """`[N, F]` in float32, and sparse if mostly zeros. A missing value counts as 0."""
    if x.layout == torch.strided:
        x = x.reshape(len(x), -1)
        if 8 * int(x.count_nonzero()) > x.numel():
            return x.float().nan_to_num(0, 0, 0).cpu().numpy()
    x = x.to_sparse_coo().coalesce().cpu()
    values = x.values().float().nan_to_num(0, 0, 0).numpy()
    return scipy.sparse.csr_array((values, tuple(x.indices().numpy())), shape=tuple(x.shape))
