"""Propagation as a sparse product, which never holds one message per edge."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from gpcd.graphs.packed import pointers

_WIDE = 512  # features, from which grouping sibling leaves saves more than it costs


class Rows(NamedTuple):
    """A sparse matrix in compressed rows. Columns may repeat and come in any order."""

    ptr: Tensor
    column: Tensor
    value: Tensor

    def times(self, dense: Tensor) -> Tensor:
        # A weighted embedding bag is a CSR product. Unlike torch.sparse it accepts repeated
        # entries, is repeatable on CUDA, and is as fast on one make of CPU as on another.
        return F.embedding_bag(
            self.column,
            dense.contiguous(),
            self.ptr,
            mode="sum",
            per_sample_weights=self.value,
            include_last_offset=True,
        )


class _ProductWithTranspose(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, dense: Tensor, matrix: Rows, transpose: Rows) -> Tensor:
        ctx.pair = transpose, matrix
        return matrix._replace(value=matrix.value.detach()).times(dense.detach())

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return _product_with_transpose(gradient, *ctx.pair), None, None


_product_with_transpose: Callable[[Tensor, Rows, Rows], Tensor] = _ProductWithTranspose.apply


def sparse_product(matrix: Rows, dense: Tensor, transpose: Rows | None = None) -> Tensor:
    """`matrix @ dense`, in the matrix's precision. A known transpose speeds up the gradient."""
    with torch.autocast(dense.device.type, enabled=False):
        dense = dense.to(matrix.value.dtype)
        if transpose is None or matrix.value.requires_grad:
            return matrix.times(dense)
        return _product_with_transpose(dense, matrix, transpose)


def normalise(source: Tensor, target: Tensor, weight: Tensor, num_nodes: int) -> Tensor:
    """Â's entry for each edge u → v: `w / sqrt(d_u d_v)`, with d the weighted in-degree.

    As in PyG's `ARMAConv`, no self-loops are added, and a degree of 0 gives an entry of 0.
    """
    degree = weight.new_zeros(num_nodes).scatter_add(0, target, weight)
    scale = torch.where(degree > 0, degree, torch.inf).rsqrt()
    return scale.index_select(0, source) * scale.index_select(0, target) * weight


@dataclass(frozen=True)
class Adjacency:
    """The edges of a batch, ordered by target, with their normalised matrix Â.

    Attributes:
        matrix: Â; row v holds the edges that end at v.
        transpose: Âᵀ, if it is known.
        weight: The weights before normalisation `[E]`, or None if all are 1.
    """

    matrix: Rows
    transpose: Rows | None = None
    weight: Tensor | None = None

    @classmethod
    def from_edge_index(
        cls,
        edge_index: Tensor,
        num_nodes: int,
        weight: Tensor | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> Self:
        """Edges that are already ordered by target keep their order."""
        target, order = edge_index[1].sort(stable=True)
        source = edge_index[0][order]
        weight = None if weight is None else weight[order].to(dtype)
        given = torch.ones_like(source, dtype=dtype) if weight is None else weight
        counts = target.new_zeros(num_nodes).scatter_add_(0, target, torch.ones_like(target))
        matrix = Rows(pointers(counts), source, normalise(source, target, given, num_nodes))
        return cls(matrix, weight=weight)

    @cached_property
    def edge_index(self) -> Tensor:
        """`[2, E]` of (source, target)."""
        ptr, source, _ = self.matrix
        target = torch.repeat_interleave(ptr.diff().long(), output_size=len(source))
        return torch.stack([source.long(), target])

    def propagate(self, h: Tensor, edge_mask: Tensor | None = None) -> Tensor:
        """`Â h`, for `h` `[N, F]`. `edge_mask` `[E]` scales messages after normalisation."""
        if edge_mask is None:
            return sparse_product(self.matrix, h, self.transpose)
        return sparse_product(self.matrix._replace(value=self.matrix.value * edge_mask), h)

    def collect(self, messages: Tensor, *scales: Tensor | None) -> Tensor:
        """Each node's sum of the `messages` `[E, F]` on its edges, times all `scales` `[E]`."""
        ptr, column, value = self.matrix
        factor = math.prod((s for s in scales if s is not None), start=torch.ones_like(value))
        steps = torch.arange(len(column) + 1, device=ptr.device)
        by_edge = Rows(steps, self.edge_index[1], factor)
        return sparse_product(Rows(ptr.long(), steps[:-1], factor), messages, by_edge)

    def propagate_product(
        self, x: Tensor, weight: Tensor, edge_mask: Tensor | None = None
    ) -> Tensor:
        """`Â x W`, for x `[N, F]` and W `[F, H]` with H at most F.

        Nodes whose only edge leads to the same node, as a parse tree's sibling leaves do, matter
        only through their weighted mean. So a wide x needs just one product for each such group.
        Counting the groups would wait for a CUDA device, so this is for the CPU.
        """
        wide = x.is_cpu and x.size(1) >= _WIDE and len(self.matrix.column) > 0
        wide = wide and not torch.compiler.is_compiling()  # the groups have no fixed number
        if not wide or self.transpose is None or edge_mask is not None:
            return self.propagate(x @ weight, edge_mask)
        mean, spread, collect = _sibling_leaves(self.transpose)
        return self.propagate(sparse_product(spread, sparse_product(mean, x) @ weight, collect))


def _sibling_leaves(outgoing: Rows) -> tuple[Rows, Rows, Rows]:
    """Matrices that average each group, hand its row to its members, and the latter's transpose."""
    nodes = len(outgoing.ptr) - 1
    steps, ones = torch.arange(nodes + 1), torch.ones(nodes)
    edge = outgoing.ptr[:-1].clamp_max(len(outgoing.column) - 1)
    value = outgoing.value.index_select(0, edge)
    leaf = (outgoing.ptr.diff() == 1) & (value > 0)
    key = torch.where(leaf, nodes + outgoing.column.index_select(0, edge), steps[:-1])
    _, group, sizes = key.unique(return_inverse=True, return_counts=True)
    share = torch.where(leaf, value, ones)
    share /= torch.bincount(group, share).index_select(0, group)
    ptr, members = pointers(sizes), group.argsort(stable=True)
    return Rows(ptr, members, share[members]), Rows(steps, group, ones), Rows(ptr, members, ones)
