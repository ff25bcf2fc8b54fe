"""Writing CSV files in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from gpcd.system.outputs import output_path

if TYPE_CHECKING:
    from torch import Tensor

_PLAIN = re.compile(r"[+-]?(\d+([.,]\d*)?|[.,]\d+)([eE][+-]?\d+)?|[+-]+", re.ASCII)


def as_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run. Numbers such as -1 stay."""
    if not isinstance(cell, str) or _PLAIN.fullmatch(cell):
        return cell
    risky = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + cell if risky else cell


def unguarded(cell: str) -> str:
    """Without the apostrophe that `as_text` added, if it added one."""
    return cell[1:] if as_text(cell[1:]) == cell else cell


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with output_path(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(as_text, header))
        writer.writerows(map(as_text, row) for row in rows)


def label_cells(class_names: Sequence[str], probabilities: "Tensor") -> list[tuple[str, float]]:
    """`label,confidence`: the likeliest class of each row of `probabilities` `[G, D]`."""
    confidence, label = (part.tolist() for part in probabilities.max(1))
    return [(class_names[c], round(p, 4)) for c, p in zip(label, confidence, strict=True)]


def probability_cells(
    class_names: Sequence[str], probabilities: "Tensor", sets: "Tensor"
) -> list[list[object]]:
    """A cell for each class, and `set`: the classes marked in `sets`, as `a|b`."""
    return [
        [*(round(p, 4) for p in row), "|".join(compress(class_names, chosen))]
        for row, chosen in zip(probabilities.tolist(), sets.tolist(), strict=True)
    ]
