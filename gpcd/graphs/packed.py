"""Many graphs in a few flat tensors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.errors import UserError


def pointers(counts: Tensor) -> Tensor:
    """Offsets `[0, c0, c0 + c1, ...]` of consecutive segments with the given sizes."""
    return torch.cat([counts.new_zeros(1, dtype=torch.long), counts.cumsum(0)])


def ranges(starts: Tensor, counts: Tensor, total: int | None = None) -> Tensor:
    """The concatenation of `arange(start, start + count)`. Passing `total` spares a CUDA wait."""
    shift = (starts - (counts.cumsum(0) - counts)).repeat_interleave(counts, output_size=total)
    return shift + torch.arange(len(shift), device=shift.device)


@dataclass(frozen=True)
class PackedGraphs:
    """G graphs with N nodes and E directed edges in all. An undirected edge is stored twice.

    Edges are in compressed rows: those that end at node v are `row_ptr[v]:row_ptr[v + 1]`.

    Attributes:
        x: Node features `[N, F]`. F is 0 for graphs that have none.
        node_ptr: `[G + 1]`; graph g has the nodes `node_ptr[g]:node_ptr[g + 1]`.
        row_ptr: `[N + 1]`.
        source: `[E]`, int32; each edge's first node, counted within its graph.
        weight: `[E]`, or None if every edge has weight 1.
    """

    x: Tensor
    node_ptr: Tensor
    row_ptr: Tensor
    source: Tensor
    weight: Tensor | None = None

    @classmethod
    def from_edges(
        cls, x: Tensor, sizes: Tensor, edge_index: Tensor, weight: Tensor | None = None
    ) -> Self:
        """Pack graphs of `sizes` `[G]` nodes. `edge_index` `[2, E]` counts nodes over all graphs.

        Edges are kept as given, in any order; each must stay within one graph.
        """
        node_ptr = pointers(sizes)
        source, target = edge_index
        if not bool((target[1:] >= target[:-1]).all()):
            target, order = target.sort(stable=True)
            source, weight = source[order], None if weight is None else weight[order]
        row_ptr = pointers(torch.bincount(target, minlength=len(x)))
        first_node = node_ptr[:-1].int().repeat_interleave(row_ptr[node_ptr].diff())
        weight = None if weight is None else weight.float()
        return cls(x, node_ptr, row_ptr, source.int() - first_node, weight)

    @classmethod
    def from_data(cls, graphs: Sequence[Any]) -> Self:
        """Pack PyG `Data` objects: their `x`, `edge_index` and `edge_weight`, where present."""
        parts = [_checked(graph, position) for position, graph in enumerate(graphs)]
        if not parts:
            raise UserError("There are no graphs. Pass at least one.")
        xs, edges, weights = zip(*parts, strict=True)
        for position, x in enumerate(xs):
            if x.size(1) != xs[0].size(1):
                raise UserError(
                    f"Graph {position} has {x.size(1)} features per node, but graph 0 has "
                    f"{xs[0].size(1)}. All graphs need the same features."
                )
        sizes = torch.tensor([len(x) for x in xs])
        shifted = [e + first for e, first in zip(edges, pointers(sizes).tolist(), strict=False)]
        weight = torch.cat(weights)
        weighted = bool((weight != 1).any())
        return cls.from_edges(
            torch.cat(xs), sizes, torch.cat(shifted, 1), weight if weighted else None
        )

    def __len__(self) -> int:
        return len(self.node_ptr) - 1

    @property
    def sizes(self) -> Tensor:
        """Nodes per graph, `[G]`."""
        return self.node_ptr.diff()

    @property
    def edge_ptr(self) -> Tensor:
        """`[G + 1]`; graph g has the edges `edge_ptr[g]:edge_ptr[g + 1]`."""
        return self.row_ptr[self.node_ptr]

    @property
    def graph_of_node(self) -> Tensor:
        """`[N]`, like PyG's `batch` vector."""
        return torch.repeat_interleave(self.sizes)

    def edge_index(self) -> Tensor:
        """`[2, E]` of (source, target), counting nodes over all graphs."""
        source = self.source + self.node_ptr[:-1].repeat_interleave(self.edge_ptr.diff())
        return torch.stack([source, torch.repeat_interleave(self.row_ptr.diff())])

    def nodes_of(self, graphs: Tensor) -> Tensor:
        """The nodes of the given graphs, in order."""
        return ranges(self.node_ptr[graphs], self.sizes[graphs])

    def with_features(self, x: Tensor) -> Self:
        return replace(self, x=x)

    def select(self, graphs: Tensor) -> Self:
        """A copy of the given graphs, in the given order."""
        nodes, edge_ptr = self.nodes_of(graphs), self.edge_ptr
        edges = ranges(edge_ptr[graphs], edge_ptr.diff()[graphs])
        return type(self)(
            self.x[nodes],
            pointers(self.sizes[graphs]),
            pointers(self.row_ptr[nodes + 1] - self.row_ptr[nodes]),
            self.source[edges],
            None if self.weight is None else self.weight[edges],
        )

    def keep_nodes(self, keep: Tensor) -> Self:
        """A copy with only the nodes marked in `keep` `[N]`, and the edges between them."""
        edges = self.edge_index()
        inside = keep[edges].all(0)
        sizes = torch.bincount(self.graph_of_node[keep], minlength=len(self))
        weight = None if self.weight is None else self.weight[inside]
        return self.from_edges(self.x[keep], sizes, (keep.cumsum(0) - 1)[edges[:, inside]], weight)

    def slice(self, start: int, stop: int) -> Self:
        """Graphs `start:stop`, without copying features or edges."""
        node_ptr = self.node_ptr[start : stop + 1]
        first, last = int(node_ptr[0]), int(node_ptr[-1])
        row_ptr = self.row_ptr[first : last + 1]
        edges = slice(int(row_ptr[0]), int(row_ptr[-1]))
        weight = None if self.weight is None else self.weight[edges]
        return type(self)(
            self.x[first:last], node_ptr - first, row_ptr - row_ptr[0], self.source[edges], weight
        )

    def chunks(self, size: int = 1_000_000) -> list[Self]:
        """Consecutive slices of about `size` nodes plus edges, to bound temporary memory."""
        chunk = (self.node_ptr + self.edge_ptr)[:-1] // size
        bounds = pointers(chunk.unique_consecutive(return_counts=True)[1]).tolist()
        return [self.slice(start, stop) for start, stop in pairwise(bounds)]

    def to_data(self, graph: int) -> Any:
        """One graph as a PyG `Data`."""
        from torch_geometric.data import Data

        one = self.slice(graph, graph + 1)
        return Data(x=one.x, edge_index=one.edge_index(), edge_weight=one.weight)


def _checked(graph: Any, position: int) -> tuple[Tensor, Tensor, Tensor]:
    """The features, edges and weights of one `Data`, or an error that names it."""

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise UserError(f"Graph {position} {fault}.")

    require(hasattr(graph, "edge_index"), f"is a {type(graph).__name__}, not a PyG Data object")
    size = graph.num_nodes
    require(size, "has no nodes")
    x = torch.empty(size, 0) if graph.x is None else graph.x.detach().cpu().float()
    x = x[:, None] if x.dim() == 1 else x
    require(x.dim() == 2 and len(x) == size, f"has {size} nodes but x of shape {list(x.shape)}")
    require(x.isfinite().all(), "has a NaN or infinite feature")
    edges = graph.edge_index
    if edges is None or edges.numel() == 0:
        edges = torch.empty(2, 0, dtype=torch.long)
    require(edges.dim() == 2 and len(edges) == 2, "needs an edge_index of shape [2, edges]")
    require(((edges >= 0) & (edges < size)).all(), f"has an edge to a node outside 0..{size - 1}")
    weight = getattr(graph, "edge_weight", None)
    weight = (
        torch.ones(edges.size(1)) if weight is None else weight.detach().cpu().float().flatten()
    )
    require(len(weight) == edges.size(1), f"has {edges.size(1)} edges but {len(weight)} weights")
    require((weight.isfinite() & (weight >= 0)).all(), "has a negative or non-finite edge weight")
    return x, edges.cpu().long(), weight
