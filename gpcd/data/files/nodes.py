"""A user's own graph for node classification, and the same graph after it has grown."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch

from gpcd.data.dataset import UNKNOWN, unknown_labels
from gpcd.data.files.advice import advised
from gpcd.data.files.edge_tables import Structure
from gpcd.data.files.graph_tables import read_edge_tables
from gpcd.data.files.inputs import Input, open_input
from gpcd.data.files.labels import read_annotations
from gpcd.data.files.node_features import describe
from gpcd.data.files.options import Decimal, Invalid, Layout, Options, RepeatedVotes, Repeats
from gpcd.data.files.unlabelled import options_of, require_weights, trained_schema
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.errors import UserError

_TABLES = ("nodes", "labels", "truth", "splits", "reviewed")


def load_node_files(
    path: str | Path,
    classes: list[str] | None = None,
    directed: bool = False,
    repeated_edges: Repeats = "merge",
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: Decimal = "auto",
    *,
    columns: dict[str, str | None] | None = None,
    use: list[str] | None = None,
    missing: list[str] | None = None,
    layout: Layout = "auto",
    invalid: Invalid = "error",
    ordinal: bool = False,
    repeated_votes: RepeatedVotes = "all",
) -> NodeDataset:
    """Read one graph whose nodes are to be classified.

    The tables are those of `load_files`, with `node` for `graph`. If each node has one label, with
    no annotator and no true labels beside them, the labels are assumed to be correct and become
    `y`. Otherwise they become `candidates`. Whatever was skipped or assumed is warned of.

    Args:
        path: A folder or zip archive with `edges.csv` and labels; or a file of GraphML, GML or
            edges.
        classes: The classes, in order. Any other label is then an error.
        directed: Keep edges as listed. Otherwise each edge counts both ways.
        repeated_edges: Count an edge that is listed several times once, or sum its weights.
        categorical: Feature columns that hold categories, although they look like numbers.
        ignore: Columns to leave out, in any table.
        decimal: The mark that starts the decimals, for numbers such as `1,234`.
        columns: The column that plays a role, such as `{"label": "SR-p53"}`, in any table.
        use: Columns that are features, although they look like ids or copies of the label.
        missing: Cells that stand for no value, beside the usual ones such as `N/A`.
        layout: What the columns of a table without a label column are.
        invalid: Stop at rows that cannot be used, or skip them. Either way all are named.
        ordinal: The classes are ordered, like ratings. Unless they are numbers, list `classes`.
        repeated_votes: `last` lets an annotator's later row on an item replace the earlier ones.
    """
    options = Options.of(locals())

    def read(given: Input) -> tuple[Any, ...]:
        structure, x, schema = read_edge_tables(given, [])
        return structure, x, schema, read_annotations(given, structure.node_names, "node")

    given, (structure, x, schema, labels) = advised(partial(_gathered, path, read), options)
    if (candidates := labels["candidates"]) is not None:
        beside = labels["votes"] or (labels["y"] != UNKNOWN).any()
        if (candidates > 0).sum(1).max() == 1 and not beside:
            y = candidates.argmax(1).masked_fill(candidates.sum(1) == 0, UNKNOWN)
            labels |= {"y": y, "candidates": None, "votes": None}
    reader = {"columns": describe(schema), "weighted": structure.edges.weight is not None}
    return _dataset(given, structure, x, _TABLES, reader=reader | given.reader(), **labels)


def read_new_nodes(
    path: str | Path, reader: Mapping[str, Any], class_names: list[str], **changes: Any
) -> NodeDataset:
    """A graph without labels, read as the data set was whose `reader` is given.

    Args:
        changes: As for `read_new_graphs`.
    """
    choose, weighted = partial(trained_schema, reader, "node"), reader.get("weighted") is not False
    read = partial(read_edge_tables, keys=[], choose=choose, weights=weighted)
    given, (structure, x, _) = advised(partial(_gathered, path, read), options_of(reader, changes))
    require_weights(
        given, reader, structure.edges.weight is None and structure.edges.index.size > 0
    )
    return _dataset(
        given, structure, x, ["nodes"], y=unknown_labels(len(x)), class_names=class_names
    )


def _gathered(
    path: str | Path, read: Callable[[Input], Any], options: Options
) -> tuple[Input, Any]:
    given = open_input(path, options)
    if given.kind != "edges":
        raise UserError(f"{given.path} is not a folder with edges.csv, nor a graph's file.")
    return given, given.gather(partial(read, given))


def _dataset(given: Input, structure: Structure, x: Any, tables: Any, **fields: Any) -> NodeDataset:
    edges, source = structure.edges, given.source(tables=tables)
    for note in source["notes"]:
        warnings.warn(note, stacklevel=3)
    return NodeDataset(
        x=torch.from_numpy(x) if x.shape[1] else torch.ones(len(x), 1),
        listing=given.listing(structure.node_names, "node"),
        edge_index=torch.from_numpy(edges.index),
        edge_weight=None if edges.weight is None else torch.from_numpy(edges.weight),
        ids=structure.node_names,
        source={"kind": "files", **source, **edges.counts},
        **fields,
    )
