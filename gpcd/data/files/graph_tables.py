"""Graphs and their features from `edges.csv`, `nodes.csv` and `graphs.csv`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import torch

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import single_nodes, unlabelled
from gpcd.data.files.columns import Wanted, choose_one
from gpcd.data.files.edge_tables import Structure, read_structure
from gpcd.data.files.inputs import Input, has_votes
from gpcd.data.files.layouts import EXTRAS, REMARKS, VOTE_COLUMNS
from gpcd.data.files.leaks import without_ids_and_answers
from gpcd.data.files.missing import are_floats, as_whole
from gpcd.data.files.names import TEXT
from gpcd.data.files.node_features import (
    Schema,
    describe,
    feature_matrix,
    infer_schema,
    with_vectors,
)
from gpcd.data.files.numbers import is_numeric
from gpcd.data.files.options import override
from gpcd.data.files.report import Fault, Report, Unusable
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, some
from gpcd.data.reading.folders import File
from gpcd.errors import UserError

# For new graphs: the schema that training had for a table of features.
Choose = Callable[[Table], Schema] | None
_LABELS = (*VOTE_COLUMNS[:3], *EXTRAS)
_SHOWN = 12  # columns, to describe a row


class GraphTable(NamedTuple):
    """`x` has the features of the graphs `ids`, and `labels` the table's other columns."""

    ids: list[str]
    x: Any
    schema: Schema
    labels: Table
    descriptions: list[str] | None


def read_edge_tables(
    given: Input,
    keys: Sequence[str],
    choose: Choose = None,
    choose_edges: Choose = None,
    *,
    weights: bool = True,
) -> tuple[Structure, Any, Schema]:
    """The structure, the node features and their schema.

    `keys` is `["graph"]`, or empty if all nodes belong to one graph. For new graphs, the
    `choose` functions give the schemas, and `weights` says whether the model knows edge weights.
    """
    edges, edge_schema = _read_edges(given, keys, choose_edges, weights)
    nodes = given.beside("nodes", [*keys, "node"])
    if (
        nodes is not None
        and are_floats(nodes.columns["node"])
        and not are_floats(edges.columns["source"])
    ):
        nodes = as_whole(nodes, "node")
        given.merged.update((f"{name}.0", name) for name in nodes.columns["node"].tolist())
    structure = read_structure(edges, nodes, edge_schema)
    if nodes is None:
        none = replace(edges, file=File(given.path / "nodes.csv"), columns={})
        x = np.empty((len(structure.node_names), 0), np.float32)
        return structure, x, (choose or infer_schema)(none)
    if not keys and choose is None and not (given.find("labels") or given.find("truth")):
        given.node_labels = _labels_of_nodes(nodes)
    items = np.argsort(structure.node_rows)
    if keys:
        items = np.arange(len(structure.ids)).repeat(structure.sizes)[items]
    if choose is None:
        nodes = _without_extras(given, nodes, [*keys, "node"][0], items)
    x, schema = _features(given, nodes, [*keys, "node"], items, choose)
    return structure, x[structure.node_rows], schema


def _read_edges(
    given: Input, keys: Sequence[str], choose: Choose, weights: bool
) -> tuple[Table, Schema]:
    """The table of edges with only the columns in use, and the schema of its features."""
    needed, named = [*keys, "source", "target"], given.options.edge_features
    edges = given.read(given.main, needed, ["weight"])
    if lacking := [name for name in named if name not in edges]:
        raise UserError(
            f"dataset.edge_features names {lacking[0]!r}, but {edges.file} has "
            f"{some(list(edges.columns), 20)}."
        )
    # Edge features without names, as those of a model from Python, are all further columns.
    nameless = choose is not None and not named
    features = edges.without([*needed, "weight"]) if nameless else edges.having(*named)
    schema = (choose or infer_schema)(features := with_vectors(features, commas=bool(given.meta)))
    used = edges.having(*needed, *["weight"] * weights)
    unused = edges.without([*used.columns, *named, *schema])
    if choose is None:
        _refuse_unused(unused, features=bool(keys), weights="weight" not in edges)
    unused.note_unused()
    return replace(features, columns=features.columns | used.columns), schema


def _refuse_unused(edges: Table, *, features: bool, weights: bool) -> None:
    """Stop at columns of the edges that say something, and offer the uses that are open to them."""
    edges = replace(edges, report=Report(roles=edges.report.roles))  # without its notes
    varied = [
        n for n, cells in edges.columns.items() if n not in REMARKS and (cells != cells[:1]).any()
    ]
    if names := list(without_ids_and_answers(edges.having(*varied), np.arange(len(edges))).columns):
        options, numeric = edges.options, [name for name in names if is_numeric(edges, name)]
        uses = [f"To leave them out, add {options.adding('ignore', *names)}."]
        uses += [f"As edge features, add {options.adding('edge_features', *names)}."] * features
        uses += [f"As weights, add {override('columns.weight', n)}." for n in numeric[:weights]]
        raise UserError(f"{edges.file} has columns with no role: {some(names)}. {' '.join(uses)}")


def _without_extras(given: Input, nodes: Table, key: str, items: Any) -> Table:
    """Hand on the nodes' `split` and `group` columns, where they have one value an item."""
    _, first, item = np.unique(items, return_index=True, return_inverse=True)
    for role in ("split", "group"):
        names = (given.options.columns.get(role), role, f"{role}_id")
        name = next(
            (n for n in names if n in nodes.columns and n not in nodes.options.chosen), None
        )
        if name is not None and ((cells := nodes.columns[name]) == cells[first][item]).all():
            given.extras.append(replace(nodes, columns={key: nodes.columns[key], role: cells}))
            nodes.serves(role, name)
            nodes = nodes.without([name])
    return nodes


def _labels_of_nodes(nodes: Table) -> Table | None:
    """The columns `node`, `label` and `split`, which may be given as `train_mask` and so on."""
    roles = Wanted([], ["label", "candidates"], nodes.options).roles(list(nodes.columns))
    if not roles:
        return None
    columns, split = {role: nodes.columns[n] for role, n in {"node": "node", **roles}.items()}, None
    for part in ("train", "val", "test"):
        if (mask := nodes.columns.get(f"{part}_mask")) is not None:
            chosen = (np.strings.lower(mask) == "true") | (mask == "1")
            split = np.where(chosen, part, "" if split is None else split).astype(TEXT)
    split = nodes.columns.get(nodes.options.columns.get("split", "split"), split)
    nodes.serves("label", *roles.values())
    return replace(nodes, columns=columns | ({} if split is None else {"split": split}))


def _features(
    given: Input, table: Table, keys: Sequence[str], items: Any, choose: Choose
) -> tuple[Any, Schema]:
    features = with_vectors(table.without(keys), commas=bool(given.meta))
    if choose is None:
        features = without_ids_and_answers(features, items)
    schema = (choose or infer_schema)(features)
    given.features.append((features.having(*schema), items))
    # The ids stay, so that a faulty row can name its graph.
    features = replace(features, columns=features.columns | table.having(keys[0]).columns)
    return feature_matrix(features, schema), schema


def from_edge_tables(
    given: Input, choose: Choose = None, choose_edges: Choose = None, *, weights: bool = True
) -> GraphDataset:
    structure, x, schema = read_edge_tables(given, ["graph"], choose, choose_edges, weights=weights)
    reader = {
        "kind": "edges",
        "columns": describe(schema),
        "edge_columns": describe(structure.edge_schema),
        "weighted": structure.edges.weight is not None,
    }
    graphs = structure.edges.pack(x, structure.sizes)
    return unlabelled(graphs, structure.node_names, reader, structure.edges.counts, structure.ids)


def read_graph_table(
    given: Input, ids: list[str] | None, choose: Choose = None
) -> GraphTable | None:
    """`graphs.csv`, if there is one. It must have a row for each of `ids`, if they are known."""
    if (file := given.main if ids is None else given.find("graphs")) is None:
        return None
    table = given.read(file, ["graph"] * (ids is not None), ["graph", *_LABELS][ids is not None :])
    if len(table) == 0:
        raise UserError(f"{file} has no rows below its header.")
    coded, options, alone = table.coded("graph"), given.options, ids is None
    ids = natural_order(coded.values) if ids is None else ids
    items, first = coded.within(ids), np.unique(coded.codes, return_index=True)[1][coded.codes]
    remedy = "Give it nodes, or delete the row."
    table.reject(items < 0, lambda row: f"graph {coded.at(row)!r} has no nodes.", remedy)
    targets = [n for n in table.columns if options.targets != "all" and n in options.targets]
    labels, features = (
        table.having("graph", *_LABELS, *targets),
        table.without([*_LABELS, *targets]),
    )
    if (again := first != np.arange(len(table))).any():
        if has_votes(table):  # then each vote may repeat the features
            again = np.any([cells != cells[first] for cells in features.columns.values()], 0)
        table.reject(
            again,
            lambda row: f"graph {coded.at(row)!r} is already in row {table.numbers[first[row]]}.",
            "Keep one, and put votes in labels.csv.",
        )
    if absent := natural_order(set(ids) - set(coded.values)):
        raise Unusable([Fault(file, f"for {n!r}", n, "it is missing.", "Add it.") for n in absent])
    features, items = features.only(rows := np.unique(first)), items[rows]
    features, told = _described(features, alone)
    x, schema = _features(given, features, ["graph"], items, choose)
    if alone and not schema:
        names = [name for name in features.columns if name != "graph"][:4]
        uses = "".join(f"\n{choose_one(role, names)}" for role in ("smiles", "text") if names)
        raise UserError(f"{file} needs features, a smiles or text column, or an edges.csv.{uses}")
    order = np.argsort(items)
    return GraphTable(ids, x[order], schema, labels, None if told is None else told[order].tolist())


def _described(table: Table, alone: bool) -> tuple[Table, Any]:
    """Without the column that only describes a row; and that, or else the row's first values."""
    names = table.options.columns.get("description"), *("text", "sentence") * alone
    if name := next((name for name in names if name in table.columns), None):
        table.serves("description", name)
        return table.without([name]), table.columns[name]
    shown = list(table.without(["graph"]).columns.items())[:_SHOWN]
    parts = [f"{table.title(name)}: " + cells.astype("U200").astype(TEXT) for name, cells in shown]
    return table, reduce(lambda a, b: a + ", " + b, parts) if alone and parts else None


def one_node_graphs(table: GraphTable) -> GraphDataset:
    data = single_nodes(table.x, {"kind": "graphs", "columns": describe(table.schema)}, table.ids)
    return replace(data, descriptions=table.descriptions)


def with_graph_features(data: GraphDataset, table: GraphTable | None) -> GraphDataset:
    if table is not None:
        data = replace(data, descriptions=data.descriptions or table.descriptions)
    if table is None or not table.schema:
        return data
    graphs = replace(data.graphs, graph_x=torch.from_numpy(table.x))
    return replace(
        data, graphs=graphs, reader=data.reader | {"graph_columns": describe(table.schema)}
    )
