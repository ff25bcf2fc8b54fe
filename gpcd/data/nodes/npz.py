"""The graphs that are published as NumPy archives."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse
import torch

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.fetch import RemoteFile, fetch, github
from gpcd.data.nodes.dataset import NodeDataset, scale_rows, simple_undirected

CHAMELEON_SOURCE = (
    "yandex-research/heterophilous-graphs/a431395582e929d88271309716bea4fe24ce6318/data"
)
PHOTO_URL = (
    "https://github.com/shchur/gnn-benchmark/raw/master/data/npz/amazon_electronics_photo.npz"
)


def load_amazon_photo() -> NodeDataset:
    """Products that are bought together (Shchur et al. 2018). There is no public split."""
    file = RemoteFile("node/amazon_electronics_photo.npz", PHOTO_URL, check=_check_photo)
    return read_csr_archive(*fetch(file))


def load_chameleon() -> NodeDataset:
    """Wikipedia pages without the duplicates (Platonov et al. 2023); ten public splits."""
    sha256 = "bf46f07e1fb5249280447e5fe3100f3e82fc4b93ad1e13ffcfdec924b6ac0bb5"
    return _heterophilous("chameleon_filtered.npz", sha256)


def load_squirrel() -> NodeDataset:
    """Like Chameleon, on another topic."""
    sha256 = "f06370ffb3116c5de8b7a600005400b2293c025e0ce2f6916d8201a825505ac7"
    return _heterophilous("squirrel_filtered.npz", sha256)


def load_minesweeper() -> NodeDataset:
    """A grid whose cells may count the mines beside them (Platonov et al. 2023); scored by AUC."""
    sha256 = "e664c8dacf1e8ac466c2c09ed4b237bd2c5541f47a6eae9c6092cb87f16412b3"
    return _heterophilous("minesweeper.npz", sha256)


def _heterophilous(name: str, sha256: str) -> NodeDataset:
    file = RemoteFile(f"node/{name}", github(CHAMELEON_SOURCE, name), sha256=sha256)
    return read_mask_archive(*fetch(file))


def read_csr_archive(path: Path) -> NodeDataset:
    """Read the layout of Shchur et al. Feature rows are scaled to length 1."""
    with np.load(path, allow_pickle=False) as archive:
        features, adjacency = read_csr(archive, "attr"), read_csr(archive, "adj")
        labels, names = archive["labels"], archive["class_names"].tolist()
    return NodeDataset(
        x=scale_rows(torch.from_numpy(features.toarray()), 2),
        edge_index=simple_undirected(torch.from_numpy(np.stack(adjacency.nonzero())), len(labels)),
        y=torch.from_numpy(labels).long(),
        class_names=names,
        source={"name": "gnn-benchmark"},
    )


def read_csr(archive: Any, name: str) -> Any:
    """The sparse matrix whose parts are stored as `NAME_data`, `NAME_indices` and so on."""
    parts = tuple(archive[f"{name}_{part}"] for part in ("data", "indices", "indptr"))
    return scipy.sparse.csr_array(parts, shape=tuple(archive[f"{name}_shape"]))


def read_mask_archive(path: Path) -> NodeDataset:
    """Read the layout of Platonov et al. Feature rows are scaled to length 1."""
    with np.load(path, allow_pickle=False) as archive:
        arrays = {name: torch.from_numpy(archive[name]) for name in archive}
    y = arrays["node_labels"].long()
    splits = torch.full(arrays["train_masks"].shape, UNKNOWN)
    for name, part in (("train", TRAIN), ("val", VAL), ("test", TEST)):
        splits[arrays[f"{name}_masks"]] = part
    return NodeDataset(
        x=scale_rows(arrays["node_features"], 2),
        edge_index=simple_undirected(arrays["edges"].T, len(y)),
        y=y,
        class_names=[str(label) for label in range(int(y.max()) + 1)],
        splits=splits,
        source={"name": "heterophilous-graphs", "version": CHAMELEON_SOURCE},
    )


def _check_photo(path: Path) -> None:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            found = (*archive["attr_shape"].tolist(), len(set(archive["labels"])))
    except (KeyError, EOFError, TypeError, ValueError, zipfile.BadZipFile):
        raise ValueError("it is not a NumPy archive of a graph") from None
    if found != (7650, 745, 8):
        raise ValueError(f"its nodes, features and classes are {found}, not (7650, 745, 8)")
