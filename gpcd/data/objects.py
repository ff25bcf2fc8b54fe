"""Graphs as people have them in Python, as a data set."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpcd.data.conversion import are_numbers, from_networkx, vote_counts
from gpcd.data.dataset import GraphDataset, unknown_labels
from gpcd.data.files.molecule_graphs import molecule_graphs
from gpcd.data.files.options import column_name
from gpcd.data.files.report import Fault, name_faults
from gpcd.data.files.tables import Table
from gpcd.data.files.unlabelled import options_of
from gpcd.data.molecules.parsing import inspect_smiles
from gpcd.data.reading.categories import some
from gpcd.data.reading.folders import File
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs

_MOST_CATEGORIES = 200
_ANSWERS = ("candidates", "truth", "split", "y")


def read_objects(
    graphs: Any, classes: Sequence[Any] | None = None, reader: Mapping[str, Any] | None = None
) -> tuple[GraphDataset, list[Any]]:
    """A data set with a graph for each of `graphs`, in their order, and its classes.

    `candidates` is zero for graphs without any, and None if there are no classes. `y` is unknown.

    Args:
        graphs: PyG graphs (a list, data set, loader or batch), NetworkX graphs, SMILES, a pandas
            table with a `smiles` column, or a `GraphDataset`. Candidates are `Data.candidates`,
            NetworkX's `graph.graph["candidates"]`, or the table's `candidates` or `label` column.
        classes: All classes. By default the names that occur, sorted as scikit-learn sorts them,
            or 0, 1, ... where candidates are counts.
        reader: For new graphs: that of the training data, whose features they then get.
    """
    if isinstance(graphs, GraphDataset):
        return _without_truth(graphs, classes)
    if hasattr(graphs, "columns"):
        smiles, answers = _columns(graphs, reader)
        data, by_name = _molecules(smiles, reader), True
    elif isinstance((items := _items(graphs))[0], str):
        data, answers, by_name = _molecules(items, reader), [None] * len(items), True
    elif all(hasattr(item, "nodes") and hasattr(item, "graph") for item in items):
        data, answers = _networkx(items, reader), [g.graph.get("candidates") for g in items]
        by_name = any(isinstance(name, str) for a in answers for name in _names(a))
    else:
        data, by_name = _packed(items), False
        answers = [getattr(item, "candidates", None) for item in items]
    if classes is None:
        classes = _classes_in(answers, by_name)
    classes = np.asarray(classes).tolist() if hasattr(classes, "dtype") else list(classes)
    candidates = _candidates(answers, classes, by_name) if classes else None
    return replace(data, class_names=list(map(str, classes)), candidates=candidates), classes


def _items(graphs: Any) -> list[Any]:
    if isinstance(graphs, str | Path):
        raise UserError("Pass a list of graphs or SMILES. gpcd.data.load_files reads a path.")
    if isinstance(graphs, torch.utils.data.DataLoader):  # in the data set's order, never shuffled
        chosen = getattr(graphs.sampler, "indices", None)
        graphs = graphs.dataset if chosen is None else [graphs.dataset[int(i)] for i in chosen]
    single = hasattr(graphs, "nodes") or hasattr(graphs, "stores")
    if not single and not hasattr(graphs, "__iter__") and not hasattr(graphs, "__getitem__"):
        raise UserError(f"Expected graphs, not a {type(graphs).__name__}.")
    items: list[Any] = []
    for item in [graphs] if single else graphs:
        items += item.to_data_list() if hasattr(item, "to_data_list") else [item]
    if not items:
        raise UserError("There are no graphs. Pass at least one.")
    return items


def _packed(items: list[Any], **reader: Any) -> GraphDataset:
    for position, item in enumerate(items):
        if hasattr(item, "node_types"):
            raise UserError(f"Graph {position} is heterogeneous. Call its to_homogeneous() first.")
        dense = any(hasattr(item, name) for name in ("adj", "adj_t"))
        if dense and getattr(item, "edge_index", 0) is None:
            raise UserError(f"Graph {position} has an adjacency matrix. It needs an edge_index.")
    graphs = PackedGraphs.from_data(items)
    parts = {"width": graphs.x, "edge_width": graphs.edge_attr, "graph_width": graphs.graph_x}
    reader |= {key: part.size(1) for key, part in parts.items() if part is not None}
    return GraphDataset(
        graphs, [], unknown_labels(len(graphs)), reader={"kind": "numeric", **reader}
    )


def _networkx(items: list[Any], reader: Mapping[str, Any] | None) -> GraphDataset:
    """All graphs get the same features, from the attributes that the training graphs had."""
    if reader is None:
        nodes = _attributes([[about for _, about in g.nodes(data=True)] for g in items], "node")
        edges = _attributes([[about for *_, about in g.edges(data=True)] for g in items], "edge")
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
    return replace(_packed(converted, networkx=settings), node_names=names)


def _attributes(graphs: list[list[Any]], unit: str) -> tuple[list[str], dict[str, list[str]]]:
    """The attributes that are numbers, and those that are categories, with their values."""
    numbers, categories, skipped = [], {}, []
    everything = [about for graph in graphs for about in graph]
    for name in sorted({name for about in everything for name in about}, key=str):
        values = [about[name] for about in everything if name in about]
        if unit == "edge" and name == "weight":
            continue
        # An attribute such as `label` with one value a graph is the graph's answer.
        if name in ("label", "class", *_ANSWERS) and all(
            len({str(a.get(name)) for a in g}) < 2 for g in graphs
        ):
            skipped.append(name)
        elif any(map(are_numbers, values)):
            numbers.append(name)
        elif all(isinstance(v, str) for v in values) and len(set(values)) <= _MOST_CATEGORIES:
            categories[name] = sorted(set(map(str, values)))
        else:
            skipped.append(name)
    if skipped:
        warnings.warn(
            f"The {unit} attributes {some(skipped)} look like labels, names or other objects, and "
            "are left out. To choose the features yourself, use gpcd.data.from_networkx.",
            stacklevel=5,
        )
    return numbers, categories


def _columns(table: Any, reader: Mapping[str, Any] | None) -> tuple[list[Any], list[Any]]:
    """A table's SMILES, and what each row says of its class."""
    titles = {column_name(str(title)): title for title in table.columns}
    named = (reader or {}).get("options", {}).get("columns", {}).get("smiles")
    exact = [name for name in ("smiles", named) if name in titles][:1]
    if (
        len(smiles := exact or [name for name in titles if "smiles" in name]) != 1
        or len(table) == 0
    ):
        raise UserError(
            f"The table needs rows, and one smiles column. It has {some([*titles], 20)}."
        )
    labels = [titles[name] for name in ("candidates", "label") if name in titles]
    if len(labels) > 1 and reader is None:
        raise UserError("The table has both a candidates and a label column. Drop one.")
    if "annotator" in titles and reader is None:
        warnings.warn(
            "Each row is a graph of its own. Pass annotators' votes as `votes`.", stacklevel=4
        )
    cells = table[labels[0]].astype(object) if labels else None
    answers = [None] * len(table) if cells is None else cells.where(cells.notna(), None).tolist()
    return table[titles[smiles[0]]].tolist(), answers


def _molecules(smiles: list[Any], reader: Mapping[str, Any] | None) -> GraphDataset:
    if reader is not None and reader.get("kind") != "smiles":
        raise UserError("The model was not trained on molecules, so it takes no SMILES.")
    options = options_of(reader or {}, {})
    smiles = [cell.strip() if isinstance(cell, str) else "" for cell in smiles]
    table = Table(File(Path("The SMILES")), {}, np.arange(len(smiles)), options=options)
    found = enumerate(inspect_smiles(cell, options.version > 1)[1] for cell in smiles)
    if faults := [Fault(table.file, row, "", fault) for row, fault in found if fault]:
        raise UserError(
            "\n".join([*name_faults(faults), "Rows count from 0. Correct or drop them."])
        )
    data = molecule_graphs(smiles, table, reader)
    for note in table.report.notes:
        warnings.warn(note, stacklevel=4)
    return replace(data, reader=data.reader | {"options": asdict(options)})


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
    try:
        return sorted({name for answer in given for name in _names(answer)})
    except TypeError:
        raise UserError("The classes must all be text, or all be numbers.") from None


def _candidates(answers: list[Any], classes: list[Any], by_name: bool) -> Tensor:
    votes, texts = torch.zeros(len(answers), len(classes)), list(map(str, classes))
    for position, answer in enumerate(answers):
        if answer is None:
            continue
        try:
            if by_name:
                row = vote_counts(list(map(str, _names(answer))), texts)
            else:
                row = vote_counts(
                    answer.detach().cpu().float() if isinstance(answer, Tensor) else answer, None
                )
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
