"""Writing CSV files in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gpcd.storage import atomic_path

_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+", re.ASCII)


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run. Numbers such as -1 stay."""
    if not isinstance(cell, str) or _PLAIN.fullmatch(cell):
        return cell
    risky = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + cell if risky else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)
