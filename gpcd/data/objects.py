"""Graphs as people have them in Python, as a data set."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Sized
from copy import copy
from dataclasses import replace
from itertools import chain, islice, starmap
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Subset

from gpcd.data.attributes import choose_attributes, refuse_leaking_attributes
from gpcd.data.conversion import from_networkx, vote_counts, weight_of
from gpcd.data.dataset import GraphDataset, unknown_labels
from gpcd.data.files.advice import in_python
from gpcd.data.files.classes import class_finder, find_classes
from gpcd.errors import UserError
from gpcd.graphs import pack
from gpcd.system.limits import check_classes, check_not_ids
from gpcd.system.progress import progress

_LOOKED_AT = 1000  # graphs, to tell their kind and their attributes
_DENSE = ("adj", "adj_t")


def read_objects(
    graphs: Any,
    classes: Sequence[Any] | None = None,
    reader: Mapping[str, Any] | None = None,
    attributes: Collection[str] = (),
) -> tuple[GraphDataset, list[Any]]:
    """A data set with a graph for each of `graphs`, in their order, and its classes.

    `candidates` is zero for graphs without any, and None if there are no classes. `y` is unknown.

    Args:
        graphs: PyG graphs (a list, data set, loader or batch), NetworkX graphs, or a
            `GraphDataset`. Candidates are `Data.candidates`, or `graph.graph["candidates"]`.
        classes: All classes. By default the names that occur, sorted as scikit-learn sorts them,
            or 0, 1, ... where candidates are counts.
        reader: For new graphs: that of the training data, whose features they then get.
        attributes: Further tensors of PyG graphs with a row for each node. Those that the graphs
            have become the last columns of `x`.
    """
    if isinstance(graphs, GraphDataset):
        return _without_truth(graphs, classes)
    items, answers = _items(graphs), list[Any]()
    if not (first := list(islice(items, _LOOKED_AT))):
        raise UserError("There are no graphs. Pass at least one.")

    def noted(item: Any) -> Any:
        own = getattr(item, "candidates", None)
        answers.append(own.detach().cpu().tolist() if isinstance(own, Tensor) else own)
        return item

    if all(map(_is_networkx, first)):
        first += items
        data = _networkx(first, reader)
        answers = [graph.graph.get("candidates") for graph in first]
        by_name = any(isinstance(name, str) for a in answers for name in _names(a))
    else:
        names = [n for n in attributes if any(getattr(g, n, None) is not None for g in first)]
        data, by_name = _with_attributes(map(noted, chain(first, items)), reader, names), False
    if classes is None:
        classes = _classes_in(answers, by_name)
    classes = np.asarray(classes).tolist() if hasattr(classes, "dtype") else list(classes)
    check_classes(len(classes), len(data), "The data")
    candidates = _candidates(answers, classes, by_name) if classes else None
    if reader is None and candidates is not None and "networkx" in data.reader:
        refuse_leaking_attributes(first, data.reader["networkx"], candidates, classes)
    return replace(data, class_names=list(map(str, classes)), candidates=candidates), classes


def _is_networkx(item: Any) -> bool:
    return hasattr(item, "nodes") and hasattr(item, "graph")


def _items(graphs: Any) -> Iterator[Any]:
    """One at a time, so that a data set which loads its graphs on demand is never held whole."""
    if isinstance(graphs, torch.utils.data.DataLoader):  # in the data set's order, never shuffled
        chosen = getattr(graphs.sampler, "indices", None)
        graphs = graphs.dataset if chosen is None else Subset(graphs.dataset, [*map(int, chosen)])
    single = hasattr(graphs, "nodes") or hasattr(graphs, "stores")
    if not single and not hasattr(graphs, "__iter__") and not hasattr(graphs, "__getitem__"):
        raise UserError(f"Expected graphs, not a {type(graphs).__name__}.")
    graphs = [graphs] if single else graphs
    for item in progress(graphs, "Reading graphs") if isinstance(graphs, Sized) else graphs:  # type: ignore[arg-type]
        yield from item.to_data_list() if hasattr(item, "to_data_list") else [item]


def _packed(items: Iterable[Any], trained: Mapping[str, Any] | None, **reader: Any) -> GraphDataset:
    bare = True

    def checked(position: int, item: Any) -> Any:
        nonlocal bare
        if hasattr(item, "node_types"):
            raise UserError(f"Graph {position} is heterogeneous. Call its to_homogeneous() first.")
        if getattr(item, "edge_index", 0) is None and any(hasattr(item, n) for n in _DENSE):
            raise UserError(f"Graph {position} has an adjacency matrix. It needs an edge_index.")
        item = _with_weights(item) if trained is None or trained.get("weighted") else item
        bare &= getattr(item, "edge_weight", None) is None
        return item

    graphs = pack(starmap(checked, enumerate(items)))
    if trained is None and graphs.weight is not None:
        reader["weighted"] = True
    if trained is not None and trained.get("weighted") and bare and len(graphs.source):
        raise UserError("The model was trained on weighted edges, and these have no weight.")
    parts = {"width": graphs.x, "edge_width": graphs.edge_attr, "graph_width": graphs.graph_x}
    reader |= {key: part.size(1) for key, part in parts.items() if part is not None}
    return GraphDataset(
        graphs, [], unknown_labels(len(graphs)), reader={"kind": "numeric", **reader}
    )


def _with_attributes(
    items: Iterable[Any], trained: Mapping[str, Any] | None, names: list[str]
) -> GraphDataset:
    if not (names := list(trained.get("attributes", ())) if trained else names):
        return _packed(items, trained)
    widths = dict[str, int]()

    def joined(position: int, item: Any) -> Any:
        parts: dict[str, Any] = {name: getattr(item, name, None) for name in ("x", *names)}
        for name, part in parts.items():
            if not isinstance(part, torch.Tensor) or part.shape[:1] != (item.num_nodes,):
                raise UserError(
                    f"Graph {position} needs a tensor `{name}` with a row for each node."
                )
            parts[name] = part = part.detach().cpu().float().reshape(len(part), -1)
            if widths.setdefault(name, part.size(1)) != part.size(1):
                raise UserError(
                    f"The `{name}` of graph {position} has another width than the first's."
                )
        return copy(item).update({"x": torch.cat(list(parts.values()), 1)})

    data = _packed(starmap(joined, enumerate(items)), trained)
    return replace(data, reader=data.reader | {"attributes": {n: widths[n] for n in names}})


def _with_weights(item: Any) -> Any:
    weight = weight_of(item)
    same = weight is getattr(item, "edge_weight", None)
    return item if same else copy(item).update({"edge_weight": weight})


def _networkx(items: list[Any], reader: Mapping[str, Any] | None) -> GraphDataset:
    """All graphs get the same features, from the attributes that the training graphs had."""
    if reader is None:
        nodes = choose_attributes(
            [[about for _, about in g.nodes(data=True)] for g in items], "node"
        )
        edges = choose_attributes([[a for *_, a in g.edges(data=True)] for g in items], "edge")
        keys = ("features", "categories", "edge_features", "edge_categories")
        settings: dict[str, Any] = dict(zip(keys, (*nodes, *edges), strict=True))
        settings["graph_features"] = ["graph_x"] * any("graph_x" in g.graph for g in items)
    else:
        settings = reader.get("networkx", {})
    converted = []
    for position, graph in enumerate(items):
        try:
            converted.append(from_networkx(graph, **settings))
        except UserError as error:
            raise UserError(f"Graph {position}: {error}") from None
    names = [name for graph in converted for name in graph.node_names]
    return replace(_packed(converted, reader, networkx=settings), node_names=names)


def _names(answer: Any) -> list[Any]:
    """The classes in a cell: one, several in a list, or `a|b`. pandas turns 1 into 1.0."""
    if isinstance(answer, str):
        return [name for part in answer.split("|") if (name := part.strip())]
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    if isinstance(answer, Mapping):
        return [name for name, count in answer.items() for _ in range(int(count))]
    names = [] if answer is None else list(answer) if hasattr(answer, "__iter__") else [answer]
    return [int(name) if isinstance(name, float) and name.is_integer() else name for name in names]


def _classes_in(answers: list[Any], by_name: bool) -> list[Any]:
    given = [answer for answer in answers if answer is not None]
    if not by_name:
        return list(range(np.size(_names(given[0])))) if given else []
    labels = [name for answer in given for name in _names(answer)]
    if len({isinstance(name, str) for name in labels}) > 1:
        raise UserError("The classes must all be text, or all be numbers.")
    with in_python():
        classes = sorted(find_classes(Counter(map(str, labels)), {}, None)[0])
    check_not_ids(classes, len(given), "The data", "`classes`")
    return classes


def _candidates(answers: list[Any], classes: list[Any], by_name: bool) -> Tensor:
    votes, find = torch.zeros(len(answers), len(classes)), class_finder(classes)
    for position, answer in enumerate(answers):
        if answer is None:
            continue
        try:
            if by_name:
                if None in (found := list(map(find, names := _names(answer)))):
                    unknown = names[found.index(None)]
                    raise UserError(f"The candidate {unknown!r} is not one of {classes}.")
                row = (torch.tensor(found, dtype=torch.long) + 1).bincount(
                    minlength=len(classes) + 1
                )[1:]
            else:
                row = vote_counts(answer, None)
        except UserError as error:
            raise UserError(f"Graph {position}: {error}") from None
        if len(row) != len(classes):
            raise UserError(
                f"Graph {position} has candidates={row.tolist()}. It needs a count of votes for "
                f"each of the {len(classes)} classes (two or more), in the shape [1, classes]."
            )
        votes[position] = row
    return votes


def _without_truth(
    data: GraphDataset, classes: Sequence[Any] | None
) -> tuple[GraphDataset, list[Any]]:
    """Without true labels and splits, which an estimator is given apart."""
    if (
        data.candidates is not None
        and classes is not None
        and list(map(str, classes)) != data.class_names
    ):
        raise UserError(f"The data set has the classes {data.class_names}, not {list(classes)}.")
    classes = data.class_names if classes is None else list(classes)
    blank = replace(
        data, y=unknown_labels(len(data)), splits=None, class_names=list(map(str, classes))
    )
    return blank, classes
