"""Cells that stand for no value, and whole numbers that were written as floats."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import some

LOOKS_MISSING = re.compile(r"na|n/a|nan|<na>|null|none|nil|-+|\?+|\.|\\n", re.IGNORECASE)
_AMONG_NUMBERS = ("NA", "N/A", "n/a", "NaN", "nan", "NULL", "null")
_ALWAYS = ("#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NULL!", "#NUM!", "<NA>")


def without_missing(table: Table, *names: str) -> Table:
    """The table with blanks where these columns of classes or ids certainly have no value.

    `NA` may be a class, such as North America. It is none where R wrote it without quotation
    marks, or where all else is a number.
    """
    columns = {name: table.columns[name] for name in names if name in table}
    marks = [*_ALWAYS, *table.options.missing, *["NA"] * table.bare_na]
    longest = max(map(len, [*marks, *_AMONG_NUMBERS]))
    short = (cells[np.strings.str_len(cells) <= longest] for cells in columns.values())
    found = {cell for cells in short for cell in cells} & {*marks, *_AMONG_NUMBERS}
    if found - set(marks):
        others = {cell for cells in columns.values() for cell in cells} - found - {""}
        if len(others) < 2 or not all(re.fullmatch(r"[-+\d.|]+", cell) for cell in others):
            found &= set(marks)
    if not found:
        return table
    if assumed := sorted(found - set(table.options.missing)):
        table.note(f"{some(assumed)} in {some(list(map(table.title, columns)))} means no value.")
    for name, cells in columns.items():
        columns[name] = np.where(np.isin(cells, np.array([*found], cells.dtype)), "", cells)
    return replace(table, columns=table.columns | columns)


def are_floats(cells: NDArray[Any]) -> bool:
    """Whether all filled cells look like `7.0`, as pandas writes whole numbers beside blanks."""
    return any(cells) and all(re.fullmatch(r"-?\d+\.0", cell) for cell in cells if cell)


def as_whole(table: Table, column: str) -> Table:
    table.note(f"ids such as 7.0 in {table.title(column)!r} are read as 7.")
    cells = np.strings.replace(table.columns[column], ".0", "")
    return replace(table, columns=table.columns | {column: cells})
