"""Feature vectors with real candidate sets, as graphs of one node."""

from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import scipy.io
import scipy.sparse
import torch

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import distinct_edges
from gpcd.data.fetch import RemoteFile, fetch, github

# The file, its source, and its numbers of items, features and classes.
_SETS = {
    "lost": (
        "lost.mat",
        "Chongjie-Si/PL-CL/d17d1953c0ae73303c8f23ae8261ec2e9039c27e/dataset",
        (1122, 108, 16),
    ),
    "birdsong": (
        "BirdSong.mat",
        "pruirui/partial_label_realworld_dataset/a43c823f1cf2575e7fc74bcdfc307463e0bd44bd",
        (4998, 38, 13),
    ),
}


def load_candidate_sets(name: Literal["lost", "birdsong"]) -> GraphDataset:
    """Items with their own candidates and their true class. Classes are numbered from 1.

    `lost` has faces from the series, whose candidates are the names in the script (Cour et al.,
    2009). `birdsong` has syllables, whose candidates are the species in the recording (Briggs et
    al., 2012).

    Args:
        name: `lost` or `birdsong`.
    """
    file, source, shape = _SETS[name]
    remote = RemoteFile(f"candidates/{file}", github(source, file), check=partial(_check, shape))
    x, candidates, truth = _read(fetch(remote)[0])
    none = np.empty(0, np.int64)
    return GraphDataset(
        distinct_edges(none, none, len(x)).pack(x, np.ones(len(x), np.int64)),
        [str(number + 1) for number in range(truth.shape[1])],
        torch.from_numpy(truth.argmax(1)),
        torch.from_numpy(candidates),
        reader={"kind": "numeric", "width": x.shape[1]},
        source={"kind": "candidate_sets", "name": name},
    )


def _read(path: Path) -> list[Any]:
    try:
        content = scipy.io.loadmat(path)
        sets = [
            scipy.sparse.coo_array(content[key]).toarray().T for key in ("partial_target", "target")
        ]
        return [np.ascontiguousarray(part, np.float32) for part in (content["data"], *sets)]
    except (scipy.io.matlab.MatReadError, KeyError, IndexError, TypeError) as error:
        raise ValueError(f"it is not the expected MATLAB file ({error!r})") from error


def _check(shape: tuple[int, int, int], path: Path) -> None:
    x, candidates, _ = _read(path)
    if (found := (*x.shape, candidates.shape[1])) != shape:
        raise ValueError(f"its items, features and classes number {found}, not {shape}")
