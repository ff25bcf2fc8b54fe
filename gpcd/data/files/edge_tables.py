"""Graphs from a table of edges and, if there is one, a table of nodes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcd.data.edges import Edges, distinct_edges
from gpcd.data.files.missing import are_floats, as_whole, is_missing, without_missing
from gpcd.data.files.names import TEXT, encode
from gpcd.data.files.node_features import Schema, feature_matrix
from gpcd.data.files.numbers import read_column
from gpcd.data.files.options import Repeats
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, some
from gpcd.errors import UserError
from gpcd.system.spelling import looks_missing

_ONE_ROW = "So are many others. The table needs one row a node, and a column for each feature."


class Structure(NamedTuple):
    """Graphs and nodes are sorted by id, so the order of the rows does not matter.

    `node_rows` gives each node's row in the table of nodes, if there is one.
    """

    ids: list[str]
    sizes: NDArray[np.int64]
    node_names: list[str]
    node_rows: NDArray[np.int64]
    edges: Edges
    edge_schema: Schema


def read_structure(edges: Table, nodes: Table | None, schema: Schema) -> Structure:
    """`schema` describes the edge features. Without a `graph` column, there is one graph."""
    listed = np.empty(0, TEXT) if nodes is None else nodes.filled("node")
    edges = _joinable(edges, listed)
    edges.filled("source")
    names, (source, target, node) = _sorted_names(
        edges.columns["source"], edges.columns["target"], listed
    )
    if not names:
        raise UserError(f"{edges.file} has no rows, so there are no graphs.")
    if nodes is None:
        _refuse_odd_nodes(edges, names, source, target)
    ids, edge_graph, node_graph = _graphs(edges, nodes)
    # A row without a target only says that its source exists.
    is_edge = target >= 0
    source, target = edge_graph * len(names) + source, edge_graph * len(names) + target
    target[~is_edge] = source[~is_edge]
    if nodes is None:
        keys = np.unique(np.concatenate([source, target]))
        node_rows = np.arange(len(keys))
    else:
        keys, node_rows = _listed_once(nodes, node_graph * len(names) + node)
    ends = [_find(keys, end, edges, name) for name, end in (("source", source), ("target", target))]
    if not is_edge.all():
        edges.note(f"{(~is_edge).sum():,} row(s) have no target, and give a node but no edge.")
        edges, ends = edges.only(is_edge), [end[is_edge] for end in ends]
    if len(edges) == 0:
        edges.note("there is no edge at all.")
    del source, target
    return Structure(
        ids,
        np.bincount(keys // len(names), minlength=len(ids)),
        [names[name] for name in (keys % len(names)).tolist()],
        node_rows,
        _edges(edges, ends, len(keys), schema),
        schema,
    )


def _joinable(edges: Table, listed: NDArray[Any]) -> Table:
    """Undo what pandas and R do to the ids of a column with blanks."""
    source, target = edges.columns["source"], edges.columns["target"]
    longest = max(map(len, ["#DIV/0!", *edges.options.missing]))
    short = encode(target[np.strings.str_len(target) <= longest]).values
    marks = [
        cell for cell in short if looks_missing(cell) or is_missing(cell, edges.options.missing)
    ]
    nodes = [mark for mark in marks if (source == mark).any() or (listed == mark).any()]
    if len(nodes) < len(marks):
        edges = without_missing(edges, "target", kept=nodes)
    floats = [end for end in ("source", "target") if are_floats(edges.columns[end])]
    if not are_floats(listed) and (len(listed) or len(floats) == 1):
        for end in floats:
            if not np.isin(edges.columns[end][:1], listed).any() and not _has_floats(edges, floats):
                edges = as_whole(edges, end)
    return edges


def _has_floats(edges: Table, but: list[str]) -> bool:
    others = (edges.columns[end] for end in ("source", "target") if end not in but)
    return any((np.strings.find(cells, ".") >= 0).any() for cells in others)


def _refuse_odd_nodes(edges: Table, names: list[str], source: Any, target: Any) -> None:
    """Without a table of nodes, an id that does not join would silently be a node of its own."""
    is_source = np.zeros(len(names), bool)
    is_source[source] = True
    leaves = [names[name] for name in np.flatnonzero(~is_source).tolist()]
    faults = [
        f"the target {name!r} may mean no node. If so, add {edges.options.adding('missing', name)}."
        for name in filter(looks_missing, leaves)
    ]
    if floats := {name[:-2] for name in names if name.endswith(".0")}.intersection(names):
        faults.append(f"{min(floats)} and {min(floats)}.0 may be one node. Spell ids one way.")
    if not is_source[target[target >= 0]].any():
        sources = {names[name].casefold().lstrip("0") for name in np.flatnonzero(is_source)}
        if alike := [name for name in leaves if name.casefold().lstrip("0") in sources]:
            faults.append(
                f"no target is a source, but {some(alike)} look like some. Spell ids one way."
            )
    if faults:
        raise UserError(
            f"{edges.file}: {faults[0]} If the ids are right, list them in a nodes.csv."
        )


def _sorted_names(*columns: NDArray[Any]) -> tuple[list[str], list[NDArray[np.int64]]]:
    """The names in all columns, short ones first, and each cell's position among them or -1."""
    coded = encode(np.concatenate(columns))
    names = sorted(sorted(coded.values), key=len)
    return names, np.split(coded.within(names), np.cumsum(list(map(len, columns[:-1]))))


def _graphs(edges: Table, nodes: Table | None) -> tuple[list[str], Any, Any]:
    """The graphs' ids, and the graph of each row of both tables."""
    if "graph" not in edges:
        return ["0"], 0, 0
    of_edge = edges.coded("graph")
    of_node = of_edge if nodes is None else nodes.coded("graph")
    ids = natural_order(of_node.values)
    edge_graph = of_edge.within(ids)
    if nodes is not None:
        fault = f"is not in {nodes.file.name}."
        edges.reject(edge_graph < 0, lambda r: f"graph {of_edge.at(r)!r} {fault}", "Add its nodes.")
    return ids, edge_graph, of_node.within(ids)


def _listed_once(nodes: Table, keys: NDArray[np.int64]) -> tuple[Any, Any]:
    if len(nodes) == 0:
        raise UserError(f"{nodes.file} has no rows. List every node in it.")
    rows = np.argsort(keys, kind="stable")
    earlier = np.full(len(keys), -1)
    earlier[rows[1:]] = np.where(np.diff(keys[rows]) == 0, rows[:-1], -1)

    def reason(row: int) -> str:
        name = nodes.columns["node"][row]
        return f"node {name!r} is already in row {nodes.numbers[earlier[row]]}."

    if (earlier >= 0).sum() > max(5, len(keys) / 4):
        nodes.fail(row := int(np.argmax(earlier >= 0)), f"{reason(row)} {_ONE_ROW}")
    nodes.reject(earlier >= 0, reason, "Keep one.", whole="graph" in nodes)
    return keys[rows], rows


def _find(keys: NDArray[Any], wanted: NDArray[Any], edges: Table, column: str) -> NDArray[Any]:
    import pandas as pd

    def reason(row: int) -> str:
        graph = f" of graph {edges.columns['graph'][row]!r}" if "graph" in edges else ""
        return f"node {edges.columns[column][row]!r}{graph} is not in the table of nodes."

    found = pd.Index(keys).get_indexer(wanted)
    edges.reject(found < 0, reason, "Add it there, or correct the edge.", whole="graph" in edges)
    return found


def _edges(table: Table, ends: list[Any], nodes: int, schema: Schema) -> Edges:
    directed, repeats = table.options.directed, table.options.repeated_edges
    weight: Any = None
    if "weight" in table and (table.columns["weight"] != "").any():
        weight = read_column(table, "weight", "Give every edge a weight, or none.")
        table.reject(weight < 0, lambda _: "the weight is negative.", "Use 0 or more.")
    if weight is not None or repeats == "sum":
        one, other = ends if directed else np.sort(ends, 0)
        weight = np.ones(len(table)) if weight is None else weight
        weight = _agreed(table, one * nodes + other, weight[:, None], repeats, "weight")[:, 0]
    attr = feature_matrix(table, schema, "edge feature")
    if schema:
        attr = _agreed(table, ends[0] * nodes + ends[1], attr, repeats, "feature").astype(
            np.float32
        )
    edges = distinct_edges(ends[0], ends[1], nodes, weight, directed=directed, attr=attr)
    if (merged := edges.counts["repeated_edges_merged"]) and repeats == "merge":
        table.note(f"{merged:,} repeated edge(s) count once; dataset.repeated_edges=sum adds them.")
    return edges


def _agreed(table: Table, keys: Any, values: Any, repeats: Repeats, what: str) -> NDArray[Any]:
    """Each row's `values` `[rows, F]`, such that all rows of one edge agree."""
    _, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    if repeats == "sum":
        total = np.zeros((len(first), values.shape[1]))
        np.add.at(total, edge, values)
        if (huge := (abs(total).max(1) > np.finfo(np.float32).max)[edge]).any():
            table.fail(int(huge.argmax()), f"this edge's {what}s have no finite sum. Scale them.")
        return total[edge]
    table.reject(
        (values != values[first[edge]]).any(1),
        lambda row: f"row {table.numbers[first[edge[row]]]} gives this edge another {what}.",
        "Correct one, or set dataset.repeated_edges=sum; if the direction matters, "
        "dataset.directed=true.",
    )
    return values
