"""What a run stores for tables and figures: its record, `result.json`, and its arrays."""

import os
import platform
import subprocess
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gpcd.errors import UserError
from gpcd.migrations import migrated_config
from gpcd.system.storage import check_version, read_arrays, read_json, write_json

FORMAT_VERSION = 1
# Of result.json and config.json. Earlier versions go through `migrated_config`. Version 1 of
# config.json also has another hash of the files, and other defaults.
RESULT_VERSION, CLAIM_VERSION = 2, 3
RESULT, CONFIG, FAILURE = "result.json", "config.json", "failure.json"
PREDICTIONS, NODES, IDS = "predictions.npz", "nodes.npz", "ids.json"

Record = dict[str, Any]


def write_record(folder: Path, content: Record) -> Record:
    """Write the record, which marks the run as finished."""
    record = {"format_version": RESULT_VERSION, **content, "versions": versions()}
    write_json(folder / RESULT, record)
    return record


def read_record(folder: str | Path) -> Record:
    """The record of the finished run in `folder`.

    Args:
        folder: A finished run's folder.
    """
    path = Path(folder) / RESULT
    if not path.is_file():
        raise UserError(f"{folder} is not a finished run: it has no {RESULT}.")
    record: Record = read_json(path)
    check_version(record, RESULT_VERSION, path)
    return migrated(record, RESULT_VERSION)


def read_claim(folder: Path) -> Record | None:
    """The `config.json` of the run in `folder`. None if there is none, or another program's."""
    claim = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else None
    if not (isinstance(claim, dict) and {"format_version", "identity", "config"} <= claim.keys()):
        return None
    check_version(claim, CLAIM_VERSION, folder / CONFIG)
    return migrated(claim, CLAIM_VERSION)


def migrated(stored: Record, newest: int) -> Record:
    """`stored` with its config in today's terms, if its format is older than `newest`."""
    if stored["format_version"] == newest or not isinstance(stored.get("config"), dict):
        return stored
    return stored | {"config": migrated_config(stored["config"])}


def write_ids(folder: Path, ids: Sequence[str], **about: Any) -> None:
    """The names of the graphs or nodes, in the order of the run's arrays, and more `about` them."""
    write_json(folder / IDS, {"format_version": FORMAT_VERSION, "ids": list(ids), **about})


def read_predictions(folder: Path) -> dict[str, Any]:
    """The per-graph arrays of a run of train.py."""
    return read_arrays(folder / PREDICTIONS, FORMAT_VERSION)


def read_nodes(folder: Path) -> dict[str, Any]:
    """The per-node arrays of a run of causal_inference.py."""
    return read_arrays(folder / NODES, FORMAT_VERSION)


def folders_under(*roots: Path) -> Iterator[tuple[Path, list[str]]]:
    """Every visible folder at any depth, with its files' names. Links are followed, once."""
    seen = set()
    for root in roots:
        for parent, folders, files in os.walk(root, followlinks=True):
            new = (place := Path(parent).resolve()) not in seen
            seen.add(place)
            folders[:] = sorted(name for name in folders if new and not name.startswith("."))
            if new:
                yield Path(parent), files


@cache
def versions() -> dict[str, str | None]:
    """The libraries' versions, and gpcd's commit when it runs from a checkout."""
    packages = ("gpcd", "torch", "torch-geometric", "scikit-learn", "numpy")
    found = {name: version(name) for name in packages}
    return {"python": platform.python_version(), **found, "commit": _commit()}


def _commit() -> str | None:
    root = Path(__file__).parents[2]
    if not (root / ".git").exists():
        return None
    try:
        command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--exclude=*"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None
