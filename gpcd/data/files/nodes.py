"""A user's own graph for node classification."""

import warnings
from pathlib import Path

import torch

from gpcd.data.files.annotations import Annotations
from gpcd.data.files.graph_tables import read_edge_tables
from gpcd.data.files.inputs import open_input
from gpcd.data.files.options import Decimal, Options, Repeats
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.errors import UserError


def load_node_files(
    path: str | Path,
    classes: list[str] | None = None,
    directed: bool = False,
    repeated_edges: Repeats = "merge",
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: Decimal = "auto",
) -> NodeDataset:
    """A folder or zip archive with `edges.csv`, `nodes.csv` and `labels.csv`.

    The arguments are those of `load_files`. Whatever was skipped or assumed is warned of.
    """
    options = Options(directed, repeated_edges, decimal, categorical or (), ignore or ())
    given = open_input(path, options)
    if given.kind != "edges":
        raise UserError(f"{given.path} is not a folder with edges.csv, nodes.csv and labels.csv.")
    structure, x, _ = read_edge_tables(given, [])
    if x.shape[1] == 0:
        raise UserError(f"{given.path} needs a nodes.csv with the column node, then features.")
    table = given.beside("labels", ["node", "label"], "split")
    if table is None:
        raise UserError(f"{given.path} needs a labels.csv with the columns node,label[,split].")
    annotations = Annotations(structure.node_names, "node", classes)
    annotations.add_truth(table)
    if "split" in table:
        annotations.add_splits(table)
    table.note_unused("node", "label", "split")
    given.check_options()
    labels, edges = annotations.tensors(table.file), structure.edges
    for note in (source := given.source())["notes"]:
        warnings.warn(note, stacklevel=2)
    return NodeDataset(
        torch.from_numpy(x),
        torch.from_numpy(edges.index),
        labels["y"],
        labels["class_names"],
        None if edges.weight is None else torch.from_numpy(edges.weight),
        labels["splits"],
        structure.node_names,
        {"kind": "files", **source, **edges.counts},
    )
