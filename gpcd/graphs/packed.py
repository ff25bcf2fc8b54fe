"""Many graphs in a few flat tensors."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.system.spill import Rows


def pointers(counts: Tensor) -> Tensor:
    """Offsets `[0, c0, c0 + c1, ...]` of consecutive segments with the given sizes."""
    return torch.cat([counts.new_zeros(1, dtype=torch.long), counts.cumsum(0)])


def ranges(starts: Tensor, counts: Tensor, total: int | None = None) -> Tensor:
    """The concatenation of `arange(start, start + count)`. Passing `total` spares a CUDA wait."""
    shift = (starts - (counts.cumsum(0) - counts)).repeat_interleave(counts, output_size=total)
    return shift + torch.arange(len(shift), device=shift.device)


def rows(tensor: Tensor | None, index: Tensor | slice) -> Tensor | None:
    return None if tensor is None else tensor[index]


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
        edge_attr: Edge features `[E, F']`, if any.
        graph_x: Features of whole graphs `[G, F'']`, if any.
        descriptors: `[G, K]`, such as fingerprints, which only a committee's cheap learner reads.
    """

    x: Tensor
    node_ptr: Tensor
    row_ptr: Tensor
    source: Tensor
    weight: Tensor | None = None
    edge_attr: Tensor | None = None
    graph_x: Tensor | None = None
    descriptors: Tensor | None = None

    @classmethod
    def from_edges(
        cls,
        x: Tensor,
        sizes: Tensor,
        edge_index: Tensor,
        weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Self:
        """Pack graphs of `sizes` `[G]` nodes. `edge_index` `[2, E]` counts nodes over all graphs.

        Edges are kept as given, in any order; each must stay within one graph.
        """
        node_ptr = pointers(sizes)
        source, target = edge_index
        if not bool((target[1:] >= target[:-1]).all()):
            target, order = target.sort(stable=True)
            source, weight, edge_attr = source[order], rows(weight, order), rows(edge_attr, order)
        row_ptr = pointers(torch.bincount(target, minlength=len(x)))
        first_node = node_ptr[:-1].int().repeat_interleave(row_ptr[node_ptr].diff())
        weight = None if weight is None else weight.float()
        return cls(x, node_ptr, row_ptr, source.int() - first_node, weight, edge_attr)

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
    def edge_width(self) -> int:
        return 0 if self.edge_attr is None else self.edge_attr.size(1)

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
            *self._details(edges, graphs),
        )

    def keep_nodes(self, keep: Tensor) -> Self:
        """A copy with only the nodes marked in `keep` `[N]`, and the edges between them."""
        edges = self.edge_index()
        inside = keep[edges].all(0)
        sizes = torch.bincount(self.graph_of_node[keep], minlength=len(self))
        edges = (keep.cumsum(0) - 1)[edges[:, inside]]
        kept = self.from_edges(self.x[keep], sizes, edges, *self._details(inside, slice(0))[:2])
        return replace(kept, graph_x=self.graph_x, descriptors=self.descriptors)

    def slice(self, start: int, stop: int) -> Self:
        """Graphs `start:stop`, without copying features or edges."""
        node_ptr = self.node_ptr[start : stop + 1]
        first, last = int(node_ptr[0]), int(node_ptr[-1])
        row_ptr = self.row_ptr[first : last + 1]
        edges = slice(int(row_ptr[0]), int(row_ptr[-1]))
        shape = node_ptr - first, row_ptr - row_ptr[0], self.source[edges]
        return type(self)(self.x[first:last], *shape, *self._details(edges, slice(start, stop)))

    def chunks(self, size: int = 1_000_000) -> list[Self]:
        """Consecutive slices of about `size` nodes plus edges, to bound temporary memory."""
        chunk = (self.node_ptr + self.edge_ptr)[:-1] // size
        bounds = pointers(chunk.unique_consecutive(return_counts=True)[1]).tolist()
        return [self.slice(start, stop) for start, stop in pairwise(bounds)]

    def digest(self) -> str:
        """A hash of all edges and features."""
        digest = hashlib.sha256()
        for part in vars(self).values():
            digest.update(b"" if part is None else part.contiguous().numpy().reshape(-1).data)
        return digest.hexdigest()

    def to_data(self, graph: int) -> Any:
        """One graph as a PyG `Data`."""
        from torch_geometric.data import Data

        one = self.slice(graph, graph + 1)
        data = Data(one.x, one.edge_index(), one.edge_attr)
        return data.update(
            {"edge_weight": one.weight, "graph_x": one.graph_x, "descriptors": one.descriptors}
        )

    def _details(self, edges: Any, graphs: Any) -> list[Tensor | None]:
        by_edge = [rows(part, edges) for part in (self.weight, self.edge_attr)]
        return by_edge + [rows(part, graphs) for part in (self.graph_x, self.descriptors)]


def concatenate(parts: Iterable[PackedGraphs]) -> PackedGraphs:
    """Join sets of graphs that have the same fields. Large ones end up mapped from disk."""
    columns = defaultdict[str, Rows](Rows)
    for part in parts:
        counts = {"node_ptr": part.sizes, "row_ptr": part.row_ptr.diff()}
        for name, value in (vars(part) | counts).items():
            if value is not None:
                columns[name].append(value)
    joined = {name: column.whole() for name, column in columns.items()}
    return PackedGraphs(**joined | {name: pointers(joined[name]) for name in counts})
