"""Cora, Citeseer and Pubmed (Sen et al. 2008), with the split of Yang et al. 2016."""

from pathlib import Path
from typing import Literal

import numpy as np
import torch

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.fetch import RemoteFile, fetch, github
from gpcd.data.nodes.dataset import NodeDataset, scale_rows, simple_undirected
from gpcd.data.reading.pickles import read_pickle

SOURCE = "kimiyoung/planetoid/af6abf468a772cc055bec88c52e4d6f51b7c37e3/data"
PARTS = ("allx", "ally", "tx", "ty", "y", "graph", "test.index")
VALIDATION_SIZE = 500
_HASHES = {
    "citeseer.allx": "2ac30345d95c9ec933a817ee0bdd6a5f077f8c184a20e696910192d534414668",
    "citeseer.ally": "f704b2d986dde6c2669934de1f3ae5696a6cf9455c0f6b2646a2d135ea0a1c95",
    "citeseer.graph": "d79a4ef9d3e7169aee8946145f6b7306e35bc79bffad26346cfb94e10e9912a7",
    "citeseer.test.index": "2af990671580b6b2df5d158d1038f8292e30c9cd821b5453f399659b25b723d4",
    "citeseer.tx": "539a8906a2da97628d212f2fdd668c109a8b3f0d36574b59e5d3fd5b5303da21",
    "citeseer.ty": "55e5bd1ba1e733a04598753ad1a8d57957f4b8f89e74519f41f4f4938767e4ce",
    "citeseer.y": "8ba87e515d8e3ee3cf52f6d2c5b86aa73f11ecad825a808455209ec26cd54924",
    "cora.allx": "9419ba2f26f5c35243db64aba110e0f35a04851609e0dc5433450676ca6b8543",
    "cora.ally": "2b998f5cc7fedc86e7f97ca2498f47a1ffc1462c29e2d578b23bf3f62b6e7d71",
    "cora.graph": "58f13302f39dde8852dad6fe6d15b89b077b6d7f837626bce671ef80344b383d",
    "cora.test.index": "297ce89af2b51a6a194181c7dbe1796c6a1cf9cd9349a88383b1b1e227867875",
    "cora.tx": "b9afbaa4a400df991f6f02ef677e1e44da55ffc04801fd02f9e673987829226a",
    "cora.ty": "41f5ac76596a1699cc33f53084a2419e92961c42bb75f36fc38e616d348532ad",
    "cora.y": "94465c14eb53e04ca262198dcbb2521ee8af60fb3f3d546cd6ca24a511b0e7d1",
    "pubmed.ally": "0c37bbe3b5014ec365e9d393cf4791925e5ed94fb194305d74f064a8d7b50f0e",
    "pubmed.graph": "5b89f0036ca22909471f1e6558eb42fa06e0c730a577bde5b058b40638f81dc9",
    "pubmed.test.index": "b101d421688bbaecbd82e8a18f1e282378d6830f3a37666f28ebc47f844341b5",
    "pubmed.tx": "4eb5f5d0f30f26497eb0ac6ac9719d09c67e284f1ed0385c93f3ef27a671da3d",
    "pubmed.ty": "ee2e0d4819d9fbcc403689c3bf2e49face401b605932f093bc58ab6461130fdd",
    "pubmed.y": "e6c807633307a07ed659249006536a147c7999c797f11a2560752990181b41b3",
}


def load_planetoid(name: Literal["cora", "citeseer", "pubmed"]) -> NodeDataset:
    """A citation graph, with each paper's bag of words scaled to sum to 1.

    Args:
        name: `cora`, `citeseer` or `pubmed`.
    """
    files = [
        RemoteFile(
            f"planetoid/ind.{name}.{part}",
            github(SOURCE, f"ind.{name}.{part}"),
            sha256=_HASHES.get(f"{name}.{part}"),
            check=None if f"{name}.{part}" in _HASHES else _check_pubmed_features,
        )
        for part in PARTS
    ]
    return read_planetoid(dict(zip(PARTS, fetch(*files), strict=True)))


def read_planetoid(paths: dict[str, Path], validation_size: int = VALIDATION_SIZE) -> NodeDataset:
    """Read one file for each of `PARTS`.

    Citeseer's files skip 15 ids among the test nodes. These nodes keep their edges, and get
    zero features and no label, where other readers invent the label 0.
    """
    content = {part: read_pickle(paths[part]) for part in PARTS[:-1]}
    test = np.array(paths["test.index"].read_text().split(), dtype=np.int64)
    others, train = content["allx"].shape[0], len(content["y"])
    size = max(others, int(test.max()) + 1)
    x = np.zeros((size, content["allx"].shape[1]), dtype=np.float32)
    x[:others], x[test] = content["allx"].toarray(), content["tx"].toarray()
    y = np.full(size, UNKNOWN, dtype=np.int64)
    y[:others], y[test] = content["ally"].argmax(1), content["ty"].argmax(1)
    splits = np.full(size, UNKNOWN, dtype=np.int64)
    splits[:train], splits[train : train + validation_size], splits[test] = TRAIN, VAL, TEST
    edges = [(node, other) for node, cited in content["graph"].items() for other in cited]
    return NodeDataset(
        x=scale_rows(torch.from_numpy(x), 1),
        edge_index=simple_undirected(torch.from_numpy(np.array(edges)).T, size),
        y=torch.from_numpy(y),
        class_names=[str(label) for label in range(content["ally"].shape[1])],
        splits=torch.from_numpy(splits),
        source={"name": "Planetoid", "version": SOURCE},
    )


def _check_pubmed_features(path: Path) -> None:
    """Copies of this file differ in their rounding, so its shape is checked and not its hash."""
    if (shape := getattr(read_pickle(path), "shape", None)) != (18717, 500):
        raise ValueError(f"it holds a matrix of shape {shape}, not (18717, 500)")
