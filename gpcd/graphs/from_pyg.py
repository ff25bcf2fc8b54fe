"""PyG graphs, checked and packed a thousand at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from gpcd.errors import UserError
from gpcd.graphs.packed import PackedGraphs, concatenate, pointers

_AT_ONCE = 1000
_UNITS = ("node", "edge", "graph", "graph")  # of x, edge_attr, graph_x and descriptors


def pack(graphs: Iterable[Any]) -> PackedGraphs:
    """The edges, weights and features of `Data` objects, which are read once and not kept."""
    packed = concatenate(_chunks(enumerate(graphs)))
    assert packed.weight is not None
    details = {name: getattr(packed, name) for name in ("edge_attr", "graph_x", "descriptors")}
    kept: Any = {name: part if part.size(1) else None for name, part in details.items()}
    return replace(packed, weight=packed.weight if (packed.weight != 1).any() else None, **kept)


def _chunks(graphs: Iterator[tuple[int, Any]]) -> Iterator[PackedGraphs]:
    widths: dict[int, tuple[int, int]] = {}  # by part: the first graph with rows, and its width

    def checked(position: int, graph: Any) -> tuple[Tensor, ...]:
        parts = _checked(graph, position)
        for index, (part, unit) in enumerate(zip(parts, _UNITS, strict=False)):
            if len(part):
                first, width = widths.setdefault(index, (position, part.size(1)))
                if part.size(1) != width:
                    raise UserError(
                        f"Graph {position} has {part.size(1)} features per {unit}, but graph "
                        f"{first} has {width}. All graphs need the same features."
                    )
        return parts

    while chunk := [checked(*each) for each in islice(graphs, _AT_ONCE)]:
        *features, edges, weights = zip(*chunk, strict=True)
        x, edge_attr, graph_x, descriptors = map(_joined, features)
        sizes = torch.tensor([len(part) for part in features[0]])
        shifted = [e + first for e, first in zip(edges, pointers(sizes).tolist(), strict=False)]
        edge_index, weight = torch.cat(shifted, 1), torch.cat(weights)
        packed = PackedGraphs.from_edges(x, sizes, edge_index, weight, edge_attr)
        yield replace(packed, graph_x=graph_x, descriptors=descriptors)
    if not widths:
        raise UserError("There are no graphs. Pass at least one.")


def _joined(parts: Sequence[Tensor]) -> Tensor:
    """A graph without rows may have any width."""
    return torch.cat([part for part in parts if len(part)] or [parts[0]])


def _checked(graph: Any, position: int) -> tuple[Tensor, ...]:
    """The four kinds of features of one `Data`, its edges and their weights."""

    def require(condition: object, fault: str) -> None:
        if not condition:
            raise UserError(f"Graph {position} {fault}.")

    def features(name: str, count: int, unit: str) -> Tensor:
        if (value := getattr(graph, name, None)) is None:
            return torch.empty(count, 0)
        value = torch.as_tensor(value).detach().cpu().float()
        value = value if value.dim() > 1 else value.view(1, -1) if unit == "row" else value[:, None]
        shape = list(value.shape)
        require(shape[:-1] == [count], f"has {count} {unit} but {name} of shape {shape}")
        require(value.isfinite().all(), f"has a NaN or infinite feature in {name}")
        return value

    require(hasattr(graph, "edge_index"), f"is a {type(graph).__name__}, not a PyG Data object")
    size = graph.num_nodes
    require(size, "has no nodes")
    x = features("x", size, "nodes")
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
    details = features("edge_attr", edges.size(1), "edges"), features("graph_x", 1, "row")
    described = isinstance(getattr(graph, "descriptors", None), Tensor)
    descriptors = features("descriptors", 1, "row") if described else torch.empty(1, 0)
    return x, *details, descriptors, edges.cpu().long(), weight
