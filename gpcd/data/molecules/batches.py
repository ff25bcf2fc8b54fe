"""Work on many molecules: in chunks, on all cores, with a bar, and only once."""

import hashlib
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from joblib import Parallel, delayed

from gpcd.data.cache import load_array, prepared
from gpcd.errors import import_extra
from gpcd.system.progress import progress

Arrays = dict[str, Any]
_CHUNK = 250  # molecules; fewer than two chunks are kept in memory, and not on disk
_WORTH_PROCESSES = 5000


def for_all(
    work: Callable[..., Arrays], smiles: Sequence[str], doing: str, *settings: Any
) -> Arrays:
    """The arrays that `work(chunk, *settings)` gives, each joined over the chunks.

    They are cached by the SMILES, the settings and RDKit's version, and mapped from there.
    """
    if len(smiles) < 2 * _CHUNK:
        return _remembered(work, tuple(smiles), *settings)

    def build(folder: Path) -> None:
        starts = range(0, len(smiles), _CHUNK)
        jobs = (delayed(work)(smiles[start : start + _CHUNK], *settings) for start in starts)
        workers = torch.get_num_threads() if len(smiles) >= _WORTH_PROCESSES else 1
        (scratch := folder / "scratch").mkdir(exist_ok=True)
        results = Parallel(workers, return_as="generator")(jobs)
        for start, arrays in zip(progress(starts, doing), results, strict=True):
            for name, array in arrays.items():
                np.save(scratch / f"{name}-{start}.npy", array, allow_pickle=False)
        for name in arrays:
            _join([scratch / f"{name}-{start}.npy" for start in starts], folder / f"{name}.npy")

    key = {
        "smiles": hashlib.sha256("\0".join(smiles).encode()).hexdigest(),
        "settings": [work.__name__, *settings, import_extra("rdkit", "chem").__version__],
    }
    return {
        path.stem: load_array(path).numpy()
        for path in prepared("molecules", key, build).glob("*.npy")
    }


@lru_cache(4)
def _remembered(work: Callable[..., Arrays], smiles: Sequence[str], *settings: Any) -> Arrays:
    return work(smiles, *settings)


def _join(parts: list[Path], whole: Path) -> None:
    first = np.load(parts[0])
    shape = sum(len(np.load(part, mmap_mode="r")) for part in parts), *first.shape[1:]
    with whole.open("wb") as file:
        header = np.lib.format.header_data_from_array_1_0(first) | {"shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        file.writelines(np.load(part).tobytes() for part in parts)
