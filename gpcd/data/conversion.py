"""NetworkX graphs as PyG graphs."""

from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpcd.data.reading.categories import some
from gpcd.errors import UserError
from gpcd.system.spelling import matcher

# Nodes or edges: how a message names each, and its attributes.
Items = Sequence[tuple[str, Mapping[str, Any]]]


def from_networkx(
    graph: Any,
    candidates: Any = None,
    *,
    classes: Sequence[Hashable] | None = None,
    features: Sequence[str] | None = None,
    categories: Mapping[str, Sequence[Hashable]] | None = None,
    weight: str | None = "weight",
    edge_features: Sequence[str] = (),
    edge_categories: Mapping[str, Sequence[Hashable]] | None = None,
    graph_features: Sequence[str] = (),
) -> Any:
    """A PyG `Data` with `x`, `edge_index`, `node_names` and, if given, `candidates` `[1, D]`.

    Nodes keep the graph's order. An undirected edge counts both ways, and parallel edges stay.

    Args:
        graph: Any NetworkX graph.
        candidates: Votes per class, such as `[2, 0, 1]`, or a mask. With `classes`, the names that
            were voted for instead, such as `["cat", "cat", "fox"]`.
        classes: All D classes, in an order that is the same for every graph.
        features: Node attributes that are numbers or vectors. By default all that are not
            `categories`, sorted by name.
        categories: Node attributes to encode one-hot, after the features, each with all its values.
            Any other value gives zeros.
        weight: The edge attribute that becomes `edge_weight`, if any edge has it. It is 1 for the
            edges without.
        edge_features: Edge attributes that are numbers or vectors. They become `edge_attr`.
        edge_categories: Edge attributes to encode one-hot, after those.
        graph_features: Entries of `graph.graph` that are numbers or vectors. They become `graph_x`.
    """
    from torch_geometric.data import Data

    if isinstance(classes, str) or not isinstance(categories or {}, Mapping):
        raise UserError("`classes` must be a list, and `categories` a dict of lists of values.")
    if not hasattr(graph, "is_directed") or not hasattr(graph, "nodes"):
        raise UserError(f"Expected a NetworkX graph, not a {type(graph).__name__}.")
    if len(graph) == 0:
        raise UserError("The graph has no nodes.")
    position = {node: index for index, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    if not graph.is_directed():
        edges += [(v, u, about) for u, v, about in edges if u != v]
    ends = [(position[u], position[v]) for u, v, _ in edges]
    nodes, categories = (
        [(f"Node {n!r}", about) for n, about in graph.nodes(data=True)],
        categories or {},
    )
    for name in categories:
        if not any(name in about for _, about in nodes):
            raise UserError(f"No node has the attribute {name!r}, which `categories` names.")
    data = Data(
        x=_features(
            nodes, _numeric(nodes, categories) if features is None else features, categories
        ),
        edge_index=torch.tensor(ends).long().view(-1, 2).T.contiguous(),
        node_names=[str(node) for node in graph],
    )
    if edge_features or edge_categories:
        named = [(f"Edge {(u, v)!r}", about) for u, v, about in edges]
        data.edge_attr = _features(named, edge_features, edge_categories or {})
    if graph_features:
        data.graph_x = _features([("The graph", graph.graph)], graph_features, {})
    given = [about.get(weight) for *_, about in edges]
    if any(value is not None for value in given):
        weights = _numbers([1 if value is None else value for value in given])
        if (
            weights is None
            or weights.ndim != 1
            or not (np.isfinite(weights) & (weights >= 0)).all()
        ):
            raise UserError(
                f"The edges' {weight!r} must be finite numbers, not negative. "
                "Pass weight=None to leave it out."
            )
        data.edge_weight = torch.from_numpy(weights)
    if candidates is not None:
        data.candidates = vote_counts(candidates, classes)[None]
    return data


def weight_of(data: Any) -> Any:
    """A PyG graph's `edge_weight`, or else its `weight`, as PyG's own converter names them."""
    if (weight := getattr(data, "edge_weight", None)) is not None:
        return weight
    weight, edges = getattr(data, "weight", None), getattr(data, "edge_index", None)
    fits = isinstance(weight, Tensor) and edges is not None and weight.shape == edges.shape[1:]
    return weight if fits else None


def _numbers(values: Any) -> NDArray[np.float32] | None:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        return None
    return array.astype(np.float32) if array.dtype.kind in "biuf" else None


def _numeric(nodes: Items, categories: Mapping[str, Any]) -> list[str]:
    """The attributes that are not among the `categories`. They must hold numbers."""
    others = sorted({name for _, about in nodes for name in about} - set(categories), key=str)
    names = [name for name in others if any(are_numbers(about.get(name)) for _, about in nodes)]
    if skipped := [name for name in others if name not in names]:
        raise UserError(
            f"The node attributes {some(skipped)} are not numbers. To use them, list their values "
            f"in `categories`; to leave them out, pass features={names}."
        )
    return names


def are_numbers(value: Any) -> bool:
    return _numbers(value) is not None


def _features(
    items: Items, names: Sequence[str], categories: Mapping[str, Sequence[Hashable]]
) -> Tensor:
    parts = [np.empty((len(items), 0), np.float32)]
    for name in _listed(names):
        rows: list[NDArray[np.float32]] = []
        for item, about in items:
            row = _numbers(about.get(name))
            if row is None or not np.isfinite(row).all() or (rows and row.size != rows[0].size):
                raise UserError(
                    f"{item} has {name}={about.get(name)!r}. Each needs "
                    "a finite number, or as many of them as the others."
                )
            rows.append(row.ravel())
        parts.append(np.stack(rows) if rows else np.empty((0, 1), np.float32))
    for name, known in categories.items():
        if isinstance(known, str):
            raise UserError(f"The categories of {name!r} must be a list of its values.")
        find = matcher(value for value in known if isinstance(value, str))
        cells = [about.get(name) for _, about in items]
        cells = [(find(cell) or cell) if isinstance(cell, str) else cell for cell in cells]
        hot = [[cell == value for value in known] for cell in cells]
        parts.append(np.array(hot, np.float32).reshape(len(items), len(known)))
    return torch.from_numpy(np.concatenate(parts, 1))


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def vote_counts(candidates: Any, classes: Sequence[Hashable] | None) -> Tensor:
    if classes is not None:
        single = isinstance(candidates, str) or not hasattr(candidates, "__iter__")
        names = [candidates] if single else list(candidates)
        if unknown := [name for name in names if name not in classes]:
            raise UserError(f"The candidate {unknown[0]!r} is not one of {list(classes)}.")
        if isinstance(candidates, Mapping):
            candidates = [candidates.get(name, 0) for name in classes]
        else:
            candidates = [names.count(name) for name in classes]
    votes = None if isinstance(candidates, Set) else _numbers(candidates)
    if votes is None or votes.squeeze().ndim != 1 or not (np.isfinite(votes) & (votes >= 0)).all():
        raise UserError(
            f"candidates={candidates!r} is not a count of votes for each class, such as "
            "[2, 0, 1]. To name the candidates instead, pass all the classes as `classes`."
        )
    return torch.from_numpy(votes.ravel())
