"""From a list of edges as a source gives it, to packed graphs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpcd.data.dataset import GraphDataset, unknown_labels
from gpcd.graphs import PackedGraphs


@dataclass(frozen=True)
class Edges:
    """Distinct directed edges `[2, E]`, sorted by target and then source, with their details.

    `counts` says how many listed edges were repeats, how many lacked their reverse, and how many
    self-loops there are.
    """

    index: NDArray[np.int64]
    weight: NDArray[np.float32] | None
    counts: dict[str, int]
    attr: NDArray[np.float32] | None = None

    def pack(self, x: NDArray[np.float32], sizes: NDArray[Any]) -> PackedGraphs:
        weight, attr = (v if v is None else torch.from_numpy(v) for v in (self.weight, self.attr))
        return PackedGraphs.from_edges(
            torch.from_numpy(x), torch.tensor(sizes), torch.from_numpy(self.index), weight, attr
        )


def unlabelled(
    graphs: PackedGraphs, names: list[str], reader: Any, source: Any, ids: list[str] | None = None
) -> GraphDataset:
    """A data set without classes yet. `names` are those of its nodes."""
    y = unknown_labels(len(graphs))
    return GraphDataset(graphs, [], y, ids=ids, node_names=names, reader=reader, source=source)


def single_nodes(x: NDArray[np.float32], reader: Any, ids: list[str] | None = None) -> GraphDataset:
    """A graph of one node for each row of `x`."""
    none = np.empty(0, np.int64)
    graphs = distinct_edges(none, none, len(x)).pack(x, np.ones(len(x), np.int64))
    return unlabelled(graphs, ids or list(map(str, range(len(x)))), reader, {}, ids)


def distinct_edges(
    source: NDArray[Any],
    target: NDArray[Any],
    nodes: int,
    weight: NDArray[Any] | None = None,
    *,
    directed: bool = False,
    attr: NDArray[np.float32] | None = None,
) -> Edges:
    """Merge repeated edges, keep self-loops and, unless `directed`, add each missing reverse.

    Of the weights and the features `attr` that one edge is given, the first count.
    """
    attr = attr if attr is not None and attr.shape[1] else None
    rows = None if weight is None and attr is None else np.arange(len(source))
    keys, rows = _distinct(target.astype(np.int64) * nodes + source, rows)
    listed = len(keys)
    if not directed:
        keys = np.concatenate([keys, keys % nodes * nodes + keys // nodes])
        keys, rows = _distinct(keys, None if rows is None else np.tile(rows, 2))
    index = np.empty((2, len(keys)), np.int64)
    np.divmod(keys, nodes, out=(index[1], index[0]))
    counts = {
        "repeated_edges_merged": len(source) - listed,
        "reverse_edges_added": len(keys) - listed,
        "self_loops": int((index[0] == index[1]).sum()),
    }
    weight = None if weight is None else weight[rows].astype(np.float32)
    return Edges(index, weight, counts, None if attr is None else attr[rows])


def _distinct(
    keys: NDArray[Any], rows: NDArray[Any] | None
) -> tuple[NDArray[Any], NDArray[Any] | None]:
    if rows is not None:
        keys, first = np.unique(keys, return_index=True)
        return keys, rows[first]
    keys.sort()  # in place, and many times quicker than the hash table of np.unique
    is_new = np.ones(len(keys), bool)
    is_new[1:] = keys[1:] != keys[:-1]
    return keys[is_new], None
