"""Telling, without parsing them, whether a user's files have changed."""

import hashlib
from pathlib import Path

from gpcd.data.fetch import file_hash

_TABLES = ("edges", "nodes", "labels", "truth", "splits")


def fingerprint(path: str | Path) -> str:
    """A hash of the files that a loader could read for `path`. Other files there do not count."""
    path = Path(path).expanduser()
    if path.is_dir():
        files = [file for file in path.iterdir() if _is_table(file) or file.suffix == ".conllu"]
        for indicator in [*path.glob("*_indicator.txt"), *path.glob("*/*_indicator.txt")]:
            files += indicator.parent.glob("*.txt")
    else:
        files = [path, *filter(_is_table, path.parent.glob("*"))]
    hashes = [file_hash(file) for file in sorted(set(files)) if file.is_file()]
    return hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]


def _is_table(file: Path) -> bool:
    return file.name.split(".")[0].strip().lower() in _TABLES
