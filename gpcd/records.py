"""A run's record, `result.json`: everything that a table or a figure needs, as plain values."""

import platform
import subprocess
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gpcd.errors import UserError
from gpcd.storage import check_version, read_json, write_json

__all__ = ["read_record"]

FORMAT_VERSION = 1
RESULT, CONFIG, FAILURE = "result.json", "config.json", "failure.json"

Record = dict[str, Any]


def write_record(folder: Path, content: Record) -> Record:
    """Write the record, which marks the run as finished."""
    record = {"format_version": FORMAT_VERSION, **content, "versions": versions()}
    write_json(folder / RESULT, record)
    return record


def read_record(folder: str | Path) -> Record:
    """The record of the finished run in `folder`."""
    path = Path(folder) / RESULT
    if not path.is_file():
        raise UserError(f"{folder} is not a finished run: it has no {RESULT}.")
    record: Record = read_json(path)
    check_version(record, FORMAT_VERSION, path)
    return record


@cache
def versions() -> dict[str, str | None]:
    """The libraries' versions, and gpcd's commit when it runs from a checkout."""
    packages = ("gpcd", "torch", "torch-geometric", "scikit-learn", "numpy")
    found = {name: version(name) for name in packages}
    return {"python": platform.python_version(), **found, "commit": _commit()}


def _commit() -> str | None:
    root = Path(__file__).parents[1]
    if not (root / ".git").exists():
        return None
    try:
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
