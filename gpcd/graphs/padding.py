"""Batches of one fixed shape, which a compiler or a CUDA graph can take."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import torch.nn.functional as F
from torch import Tensor

from gpcd.graphs.adjacency import CSR, Adjacency
from gpcd.graphs.batch import GraphBatch
from gpcd.graphs.loader import Loader

_DEVIATIONS = 2.5  # of a batch's size, which about 1 in 100 exceeds


class Shape(NamedTuple):
    graphs: int
    nodes: int
    edges: int

    @classmethod
    def of(cls, loader: Loader) -> Self:
        """Room for nearly every shuffled batch of its store, and for one more node."""
        count = min(loader.batch_size, len(loader.graphs))

        def room(sizes: Tensor) -> int:
            own = sizes.double()
            return math.ceil(count * own.mean() + _DEVIATIONS * count**0.5 * own.std(correction=0))

        nodes, edges = loader.store.sizes()
        return cls(count, room(nodes) + 1, room(edges))

    def holds(self, batch: GraphBatch) -> bool:
        fits = len(batch.x) < self.nodes and len(batch.adjacency.matrix.column) <= self.edges
        return fits and batch.num_graphs == self.graphs

    def pad(self, batch: GraphBatch) -> GraphBatch:
        """The last graph gains nodes of multiplicity 0, and the last of those gains self-loops."""
        matrix, transpose = batch.adjacency.matrix, batch.adjacency.transpose
        nodes, edges = self.nodes - len(batch.x), self.edges - len(matrix.column)

        def longer(rows: Tensor, extra: int, value: float = 0) -> Tensor:
            return F.pad(rows, (0, 0) * (rows.dim() - 1) + (0, extra), value=value)

        def if_any(rows: Tensor | None, extra: int) -> Tensor | None:
            return None if rows is None else longer(rows, extra)

        def sparse(rows: CSR) -> CSR:
            ptr = longer(longer(rows.ptr, nodes - 1, len(rows.column)), 1, self.edges)
            return CSR(ptr, longer(rows.column, edges, self.nodes - 1), longer(rows.value, edges))

        ones = matrix.value.new_ones(len(batch.x))
        weight = if_any(batch.adjacency.weight, edges)
        return replace(
            batch,
            x=longer(batch.x, nodes),
            batch=longer(batch.batch, nodes, self.graphs - 1),
            adjacency=Adjacency(sparse(matrix), transpose and sparse(transpose), weight),
            multiplicity=longer(ones if batch.multiplicity is None else batch.multiplicity, nodes),
            propagated=if_any(batch.propagated, nodes),
            edge_attr=if_any(batch.edge_attr, edges),
            padding=longer(ones, nodes) == 0,
        )
