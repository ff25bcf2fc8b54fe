"""Telling, without loading them, whether a user's files have changed."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpcd.data.fetch import file_hash
from gpcd.data.files.inputs import TABLES, Options, open_input
from gpcd.data.reading.folders import File
from gpcd.data.sources.tu import used_parts


def fingerprint(dataset: Mapping[str, Any]) -> str:
    """A hash of the names and bytes of the files that a `dataset` group reads from its `path`."""
    files = sorted((file.member or file.name, file_hash(file.path)) for file in _files(dataset))
    return hashlib.sha256(repr(files).encode()).hexdigest()[:16]


def files_read(dataset: Mapping[str, Any]) -> list[Path]:
    return [file.path for file in _files(dataset)]


def _files(dataset: Mapping[str, Any]) -> list[File]:
    path, loader = Path(dataset["path"]).expanduser(), dataset["_target_"].rpartition(".")[2]
    if loader == "load_tu":
        return used_parts(path, dataset.get("name"))
    if loader not in ("load_files", "load_node_files"):  # someone else's may read any file there
        return [File(file) for file in (path, *path.rglob("*")) if file.is_file()]
    given = open_input(path, Options(ignore=dataset.get("ignore") or ()))
    return given.to_read(("nodes", "labels") if loader == "load_node_files" else TABLES)


def released_fingerprint(path: str | Path) -> str:
    """The hash that is in the identity of the runs of release 0.1.0, by which they are found."""
    path = Path(path).expanduser()
    near = path.iterdir() if path.is_dir() else path.parent.glob("*")
    files = [path, *(f for f in near if f.name.split(".")[0].strip().lower() in ("edges", *TABLES))]
    files += path.glob("*.conllu")
    for indicator in [*path.glob("*_indicator.txt"), *path.glob("*/*_indicator.txt")]:
        files += indicator.parent.glob("*.txt")
    hashes = [file_hash(file) for file in sorted(set(files)) if file.is_file()]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]
