"""Telling, without loading them, whether a user's files have changed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpcd.data.fetch import file_hash
from gpcd.data.files.inputs import TABLES, open_input
from gpcd.data.files.options import Options
from gpcd.data.reading.folders import File
from gpcd.data.sources.tu import used_parts

_RELEASED = ("edges", "nodes", "labels", "truth", "splits")


def fingerprint(dataset: Mapping[str, Any]) -> str:
    """A hash of the names and bytes of the files that a `dataset` group reads from its `path`."""
    files = sorted((file.member or file.name, file_hash(file.path)) for file in _files(dataset))
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def files_read(dataset: Mapping[str, Any]) -> list[Path]:
    return [file.path for file in _files(dataset)]


def _files(dataset: Mapping[str, Any]) -> list[File]:
    path, loader = Path(dataset["path"]).expanduser(), dataset["_target_"].rpartition(".")[2]
    if loader == "load_tu":
        return used_parts(path, dataset.get("name"), dataset.get("edge_features", False))
    if loader not in ("load_files", "load_node_files"):  # someone else's may read any file there
        return [File(file) for file in (path, *path.rglob("*")) if file.is_file()]
    tables = [table for table in TABLES if table != "graphs" or loader == "load_files"]
    return open_input(path, Options.of(dataset)).to_read(tables)


def released_fingerprint(path: str | Path) -> str:
    """The hash that is in the identity of the runs of release 0.1.0, by which they are found."""
    path = Path(path).expanduser()
    near = path.iterdir() if path.is_dir() else path.parent.glob("*")
    files = [path, *(f for f in near if f.name.split(".")[0].strip().lower() in _RELEASED)]
    files += path.glob("*.conllu")
    for indicator in [*path.glob("*_indicator.txt"), *path.glob("*/*_indicator.txt")]:
        files += indicator.parent.glob("*.txt")
    hashes = [file_hash(file) for file in sorted(set(files)) if file.is_file()]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
