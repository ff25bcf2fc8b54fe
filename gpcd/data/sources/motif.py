"""Generated graphs whose causal nodes are known: Spurious-Motif (Wu et al., ICLR 2022)."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpcd.data.dataset import TEST, TRAIN, VAL, GraphDataset
from gpcd.data.edges import distinct_edges
from gpcd.settings import Count, Share
from gpcd.system.seeding import derive_seed

_MOTIF_NODES, _FEATURES = 5, 4
_CYCLE = [(0, 1), (1, 2), (2, 3), (3, 4), (4, 0)]
_MOTIFS = {"cycle": _CYCLE, "house": [*_CYCLE, (1, 4)], "crane": [*_CYCLE, (0, 2), (0, 3)]}
# Class k favours base k. Sizes are a height, rungs and nodes: (small, large), both ends included.
_BASES = {"tree": ((0, 2), (3, 5)), "ladder": ((8, 11), (30, 49)), "wheel": ((15, 19), (60, 79))}


def load_motif(bias: Share = 0.9, graphs_per_class: Count = 1000, seed: int = 0) -> GraphDataset:
    """Graphs of one base and one five-node motif, joined by an edge. The motif is the class.

    Nodes have four U[0, 1) features, and are named after the base or motif that they belong to.

    Args:
        bias: The chance that a training graph has the base that its class favours. At 1/3 the base
            says nothing about the class, as in the validation and test graphs.
        graphs_per_class: In the training and in the validation split. The test split has twice as
            many, on much larger bases.
        seed: Decides the random draws.
    """
    plan = [
        (split, label)
        for split, count in ((TRAIN, 1), (VAL, 1), (TEST, 2))
        for label in list(range(len(_MOTIFS))) * count * graphs_per_class
    ]
    # A stream a split, so that `bias` changes the training graphs alone.
    streams = [np.random.default_rng(derive_seed(seed, "motif", s)) for s in (TRAIN, VAL, TEST)]
    edges, xs, names = [], [], list[str]()
    for split, label in plan:
        rng = streams[split]
        favoured = rng.random() < (bias if split == TRAIN else 1 / 3)
        base = list(_BASES)[(label + (0 if favoured else int(rng.integers(1, 3)))) % 3]
        low, high = _BASES[base][split == TEST]
        size, base_edges = _base(base, int(rng.integers(low, high + 1)), int(rng.integers(2, 4)))
        motif = list(_MOTIFS)[label]
        parts = [base_edges, np.array(_MOTIFS[motif]) + size, [(int(rng.integers(size)), size)]]
        edges.append(np.concatenate(parts) + len(names))
        xs.append(rng.random((size + _MOTIF_NODES, _FEATURES), np.float32))
        names += [base] * size + [motif] * _MOTIF_NODES

    source, target = np.concatenate(edges).T
    sizes = np.array([len(x) for x in xs])
    splits, y = torch.tensor(plan).T.contiguous()
    return GraphDataset(
        distinct_edges(source, target, len(names)).pack(np.concatenate(xs), sizes),
        list(_MOTIFS),
        y,
        splits=splits,
        node_names=names,
        causal_nodes=torch.from_numpy(np.array([name in _MOTIFS for name in names])),
        reader={"kind": "numeric", "width": _FEATURES},
        source={"kind": "motif"},
    )


@cache
def _base(kind: str, size: int, branching: int) -> tuple[int, NDArray[Any]]:
    """The number of nodes, and the edges `[E, 2]`."""
    import networkx as nx

    if kind == "tree":
        graph = nx.balanced_tree(branching, size)
    else:
        graph = nx.ladder_graph(size) if kind == "ladder" else nx.wheel_graph(size)
    return len(graph), np.array(graph.edges, np.int64).reshape(-1, 2)
