"""Propagation as a sparse product, which never holds one message per edge."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
import torch.nn.functional as F
from torch import Tensor

from gpcd.graphs.packed import pointers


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
        return _ProductWithTranspose.apply(gradient, *ctx.pair), None, None


def sparse_product(matrix: Rows, dense: Tensor, transpose: Rows | None = None) -> Tensor:
    """`matrix @ dense`, in the matrix's precision. A known transpose speeds up the gradient."""
    with torch.autocast(dense.device.type, enabled=False):
        dense = dense.to(matrix.value.dtype)
        if transpose is None or matrix.value.requires_grad:
            return matrix.times(dense)
        return _ProductWithTranspose.apply(dense, matrix, transpose)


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
