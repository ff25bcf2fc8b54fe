"""Cora under Metattack (Zügner and Günnemann 2019), on the split of Jin et al. 2020."""

import os
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.csgraph import connected_components

from gpcd.data.dataset import SPLIT_NAMES, UNKNOWN
from gpcd.data.fetch import RemoteFile, fetch, github
from gpcd.data.nodes.dataset import NodeDataset, scale_rows, simple_undirected
from gpcd.data.nodes.npz import read_csr
from gpcd.system.storage import data_root, read_json

ATTACKS = "ChandlerBang/Pro-GNN/90e11956"
CORA = "danielzuegner/gnn-meta-attack/982d900d"
BUNDLE = "attacked/cora_metattack.npz"
"""All rates in one archive: `x`, `y`, `train`, `val`, `test`, and `edges_R` for R percent."""
_EDGES = {0: 10138, 5: 10644, 10: 11134, 15: 11618, 20: 12080, 25: 12492}


def load_metattack(percent: Literal[0, 5, 10, 15, 20, 25] = 25) -> NodeDataset:
    """Cora's largest component, with `percent` of its edges changed. Word rows sum to 1.

    The attack was computed against a GCN that trains on this split's training nodes.

    Args:
        percent: Of the edges that the attack changed.
    """
    folders = [str(data_root() / "raw"), *filter(None, [os.environ.get("GPCD_MIRROR")])]
    bundles = [path for folder in folders if (path := Path(folder, BUNDLE).expanduser()).is_file()]
    if bundles:
        check = _expecting(
            lambda path: _read_bundle(path, percent)["edges"].shape[1], _EDGES[percent]
        )
        (path,) = fetch(RemoteFile(BUNDLE, str(bundles[0]), check=check))
        return _dataset(_read_bundle(path, percent), percent)
    return _dataset(read_published(*fetch(*_published_files(percent))), percent)


def read_published(graph: Path, split: Path, attacked: Path | None = None) -> dict[str, Any]:
    """The arrays of the graph's largest component, to which the other two files refer."""
    with np.load(graph, allow_pickle=False) as archive:
        x, adjacency, y = read_csr(archive, "attr"), read_csr(archive, "adj"), archive["labels"]
    _, component = connected_components(adjacency, directed=False)
    nodes = np.flatnonzero(component == np.bincount(component).argmax())
    edges = adjacency[nodes][:, nodes] if attacked is None else scipy.sparse.load_npz(attacked)
    parts = {name: np.array(read_json(split)[f"idx_{name}"]) for name in SPLIT_NAMES.values()}
    return {"x": x[nodes].toarray(), "y": y[nodes], "edges": np.stack(edges.nonzero()), **parts}


def _published_files(percent: int) -> list[RemoteFile]:
    split, attack = "cora_prognn_splits.json", f"cora_meta_adj_{percent / 100:g}.npz"
    files = [
        ("cora.npz", github(CORA, "data/cora.npz"), _expecting(_nodes, 2708)),
        (split, github(ATTACKS, f"splits/{split}"), _expecting(_training_nodes, 247)),
        (attack, github(ATTACKS, f"meta/{attack}"), _expecting(_edges, _EDGES[percent])),
    ]
    return [RemoteFile(f"attacked/{name}", url, check=check) for name, url, check in files][
        : 3 if percent else 2
    ]


def _nodes(path: Path) -> int:
    with np.load(path, allow_pickle=False) as archive:
        return len(archive["labels"])


def _training_nodes(path: Path) -> int:
    return len(read_json(path)["idx_train"])


def _edges(path: Path) -> int:
    return int(scipy.sparse.load_npz(path).count_nonzero())


def _expecting(count: Callable[[Path], int], expected: int) -> Callable[[Path], None]:
    def check(path: Path) -> None:
        try:
            found = count(path)
        except (KeyError, EOFError, TypeError, ValueError, zipfile.BadZipFile):
            raise ValueError("it is not the published file") from None
        if found != expected:
            raise ValueError(f"it has {found} entries where the published file has {expected}")

    return check


def _read_bundle(path: Path, percent: int) -> dict[str, Any]:
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: archive[name] for name in ("x", "y", *SPLIT_NAMES.values())}
        return arrays | {"edges": archive[f"edges_{percent}"]}


def _dataset(arrays: dict[str, Any], percent: int) -> NodeDataset:
    y = torch.from_numpy(arrays["y"]).long()
    splits = torch.full_like(y, UNKNOWN)
    for part, name in SPLIT_NAMES.items():
        splits[torch.from_numpy(arrays[name]).long()] = part
    return NodeDataset(
        x=scale_rows(torch.from_numpy(arrays["x"]), 1),
        edge_index=simple_undirected(torch.from_numpy(arrays["edges"]), len(y)),
        y=y,
        class_names=[str(label) for label in range(int(y.max()) + 1)],
        splits=splits,
        source={"name": "Pro-GNN", "version": ATTACKS, "percent": percent},
    )
