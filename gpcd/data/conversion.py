"""NetworkX graphs as PyG graphs."""

import warnings
from collections.abc import Hashable, Mapping, Sequence, Set
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpcd.data.reading.categories import some
from gpcd.errors import UserError


def from_networkx(
    graph: Any,
    candidates: Any = None,
    *,
    classes: Sequence[Hashable] | None = None,
    features: Sequence[str] | None = None,
    categories: Mapping[str, Sequence[Hashable]] | None = None,
    weight: str | None = "weight",
) -> Any:
    """A PyG `Data` with `x`, `edge_index`, `node_names` and, if given, `candidates` `[1, D]`.

    Nodes keep the graph's order. An undirected edge counts both ways, and parallel edges stay.

    Args:
        candidates: Votes per class, such as `[2, 0, 1]`, or a mask. With `classes`, the names
            that were voted for instead, such as `["cat", "cat", "fox"]`.
        classes: All D classes, in an order that is the same for every graph.
        features: Node attributes that are numbers or vectors. By default all such attributes,
            sorted by name, with a warning that names the others.
        categories: Node attributes to encode one-hot, after the features, each with all its
            values. Any other value gives zeros.
        weight: The edge attribute that becomes `edge_weight`, if any edge has it. It is 1 for
            the edges without.
    """
    from torch_geometric.data import Data

    if not hasattr(graph, "is_directed") or not hasattr(graph, "nodes"):
        raise UserError(f"Expected a NetworkX graph, not a {type(graph).__name__}.")
    if len(graph) == 0:
        raise UserError("The graph has no nodes.")
    position = {node: index for index, node in enumerate(graph)}
    edges = [
        (position[u], position[v], about.get(weight)) for u, v, about in graph.edges(data=True)
    ]
    if not graph.is_directed():
        edges += [(v, u, value) for u, v, value in edges if u != v]
    data = Data(
        x=_features(graph, features, categories or {}),
        edge_index=torch.tensor([edge[:2] for edge in edges]).long().view(-1, 2).T.contiguous(),
        node_names=[str(node) for node in graph],
    )
    if any(value is not None for *_, value in edges):
        weights = _numbers([1 if value is None else value for *_, value in edges])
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
        data.candidates = _votes(candidates, classes)[None]
    return data


def _numbers(values: Any) -> NDArray[np.float32] | None:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        return None
    return array.astype(np.float32) if array.dtype.kind in "biuf" else None


def _features(
    graph: Any, names: Sequence[str] | None, categories: Mapping[str, Sequence[Hashable]]
) -> Tensor:
    attributes = [about for _, about in graph.nodes(data=True)]
    if names is None:
        others = sorted({name for about in attributes for name in about} - set(categories), key=str)
        values = {name: [about[name] for about in attributes if name in about] for name in others}
        names = [name for name in others if any(_numbers(v) is not None for v in values[name])]
        if skipped := [name for name in others if name not in names]:
            warnings.warn(
                f"The node attributes {some(skipped)} are not numbers, and are left out. "
                "List them in `categories` to use them, or choose with `features`.",
                stacklevel=3,
            )
    parts = [np.empty((len(graph), 0), np.float32)]
    for name in names:
        rows: list[NDArray[np.float32]] = []
        for node, value in graph.nodes(data=name):
            row = _numbers(value)
            if row is None or not np.isfinite(row).all() or (rows and row.size != rows[0].size):
                raise UserError(
                    f"Node {node!r} has {name}={value!r}. Every node needs "
                    "a finite number, or as many of them as the others."
                )
            rows.append(row.ravel())
        parts.append(np.stack(rows))
    for name, known in categories.items():
        if not any(name in about for about in attributes):
            raise UserError(f"No node has the attribute {name!r}, which `categories` names.")
        parts.append(np.array([[about.get(name) == v for v in known] for about in attributes]))
    return torch.from_numpy(np.concatenate(parts, 1, dtype=np.float32))


def _votes(candidates: Any, classes: Sequence[Hashable] | None) -> Tensor:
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
