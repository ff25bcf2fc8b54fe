"""Graphs from a table of edges and, if there is one, a table of nodes."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcd.data.edges import Edges, distinct_edges
from gpcd.data.files.names import encode
from gpcd.data.files.numbers import Decimal, read_column
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order
from gpcd.errors import UserError

Repeats = Literal["merge", "sum"]


class Structure(NamedTuple):
    """Graphs and nodes are sorted by id, so the order of the rows does not matter.

    `node_rows` gives each node's row in the table of nodes, if there is one.
    """

    ids: list[str]
    sizes: NDArray[np.int64]
    node_names: list[str]
    node_rows: NDArray[np.int64]
    edges: Edges


def read_structure(
    edges: Table, nodes: Table | None, directed: bool, repeats: Repeats, decimal: Decimal
) -> Structure:
    """Without a `graph` column, all nodes belong to one graph."""
    edges.filled("source")
    listed = np.empty(0, np.dtypes.StringDType()) if nodes is None else nodes.filled("node")
    names, (source, target, node) = _sorted_names(
        edges.columns["source"], edges.columns["target"], listed
    )
    if not names:
        raise UserError(f"{edges.file} has no rows, so there are no graphs.")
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
        _edges(edges, ends, len(keys), directed, repeats, decimal),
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
    if nodes is not None and (unknown := edge_graph < 0).any():
        row = int(unknown.argmax())
        edges.fail(row, f"graph {of_edge.at(row)!r} is not in {nodes.file.name}. Add its nodes.")
    return ids, edge_graph, of_node.within(ids)


def _listed_once(nodes: Table, keys: NDArray[np.int64]) -> tuple[Any, Any]:
    if len(nodes) == 0:
        raise UserError(f"{nodes.file} has no rows. List every node in it.")
    rows = np.argsort(keys, kind="stable")
    if (twice := np.diff(keys[rows]) == 0).any():
        first, second = rows[twice.argmax() :][:2]
        name = nodes.columns["node"][second]
        nodes.fail(second, f"node {name!r} is already in row {nodes.numbers[first]}. Keep one.")
    return keys[rows], rows


def _find(keys: NDArray[Any], wanted: NDArray[Any], edges: Table, column: str) -> NDArray[Any]:
    found = np.searchsorted(keys[:-1], wanted)
    if (unknown := keys[found] != wanted).any():
        row = int(unknown.argmax())
        graph = f" of graph {edges.columns['graph'][row]!r}" if "graph" in edges else ""
        edges.fail(
            row,
            f"node {edges.columns[column][row]!r}{graph} is not in the table of nodes. "
            "Add it there, or correct the edge.",
        )
    return found


def _edges(
    table: Table, ends: list[Any], nodes: int, directed: bool, repeats: Repeats, decimal: Decimal
) -> Edges:
    weight = None
    if "weight" in table and (table.columns["weight"] != "").any():
        weight = read_column(table, "weight", decimal, "Give every edge a weight, or none.")
        if (weight < 0).any():
            table.fail(int((weight < 0).argmax()), "the weight is negative. Use 0 or more.")
    if weight is not None or repeats == "sum":
        one, other = ends if directed else np.sort(ends, 0)
        weight = _agreed(table, one * nodes + other, weight, repeats)
    edges = distinct_edges(ends[0], ends[1], nodes, weight, directed=directed)
    if (merged := edges.counts["repeated_edges_merged"]) and repeats == "merge":
        table.note(f"{merged:,} repeated edge(s) count once; dataset.repeated_edges=sum adds them.")
    return edges


def _agreed(table: Table, keys: NDArray[Any], weight: Any, repeats: Repeats) -> NDArray[Any]:
    """Each row's weight, such that all rows of one edge agree."""
    _, first, edge = np.unique(keys, return_index=True, return_inverse=True)
    if repeats == "sum":
        total = np.bincount(edge, weight)[edge]
        if (huge := total > np.finfo(np.float32).max).any():
            table.fail(int(huge.argmax()), "this edge's weights have no finite sum. Scale them.")
        return total
    if (differs := weight != weight[first][edge]).any():
        row = int(differs.argmax())
        table.fail(
            row,
            f"row {table.numbers[first[edge[row]]]} gives this edge another weight. Correct one, "
            "or set dataset.repeated_edges=sum; if the direction matters, dataset.directed=true.",
        )
    return weight
