"""Numbers as people write them: with a decimal point or comma, and perhaps grouped digits."""

import math
import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.names import Coded
from gpcd.data.files.tables import Table
from gpcd.errors import UserError
from gpcd.system.spelling import looks_missing

_MARKS = {"point": ".", "comma": ","}
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)|#.*[a0!?]", re.IGNORECASE)
# Also what is meant as a number but cannot be read as one, such as `12 %`, `$5` or `1.2.3`.
_NUMBER_LIKE = re.compile(r"[-+−(]?[$€£]? ?[-−]?[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?\s?[%$€£)-]?", re.I)
_FORMS = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(?P<group>[{other}'’\s])\d{{3}}((?P=group)\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def is_numeric(table: Table, column: str) -> bool:
    """Whether at least half of the cells look like numbers, blanks and `NaN` or `NA` aside."""
    if plain_numbers(table.columns[column]) is not None:
        return True
    codes, values = table.coded(column, blanks=True)
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    numbers = counts[[bool(_NUMBER_LIKE.fullmatch(value)) for value in values]].sum()
    missing = counts[
        [bool(_NOT_FINITE.fullmatch(value)) or looks_missing(value) for value in values]
    ].sum()
    return bool(numbers > 0 and 2 * numbers >= counts.sum() - missing)


def is_number(text: str) -> bool:
    return any(form.fullmatch(text) for form in _FORMS.values())


def read_column(table: Table, column: str, remedy: str) -> NDArray[np.float32]:
    """Finite numbers. Rows without one are rejected, with `remedy`."""
    decimal, trained = table.options.decimal, table.options.marks.get(column, ())
    # `1.234` may mean 1234 only where decimal commas are in use.
    points = decimal == "auto" and "," not in trained[1:] and not table.has_decimal_commas
    numbers = plain_numbers(table.columns[column]) if points or decimal == "point" else None
    mark = "."
    if numbers is None:
        numbers, mark = _by_convention(table, column)
    with np.errstate(over="ignore"):
        narrow = numbers.astype(np.float32)

    def reason(row: int) -> str:
        cell = table.columns[column][row]
        return f"{column} is {cell[:40]!r}, not a finite number." if cell else f"{column} is empty."

    table.reject(~np.isfinite(narrow), reason, remedy)
    if mark == "," or (mark and (numbers % 1).any()):
        table.report.marks[column] = [table.delimiter, mark]
    return narrow


def plain_numbers(cells: NDArray[Any]) -> NDArray[np.float64] | None:
    """The quick way, for cells that Python reads, but without its `1_000`."""
    with suppress(ValueError), np.errstate(over="ignore"):
        numbers = cells.astype(np.float64)
        if (np.strings.find(cells, "_") < 0).all():
            return numbers
    return None


def _by_convention(table: Table, column: str) -> tuple[NDArray[np.float64], str]:
    """Read with the mark that fits more cells, NaN where it does not fit; and that mark, if any."""
    coded = table.coded(column, blanks=True)
    if mark := _MARKS.get(table.options.decimal):
        return _with_mark(coded, mark), mark
    point, comma = _with_mark(coded, "."), _with_mark(coded, ",")
    point_faults, comma_faults = np.isnan(point).sum(), np.isnan(comma).sum()
    if comma_faults < point_faults and table.delimiter == "," and column not in table.options.marks:
        _refuse_pairs(table, column, coded.values)
    if point_faults != comma_faults or point_faults:
        return (point, ".") if point_faults <= comma_faults else (comma, ",")
    if (point == comma).all():
        return comma, "," * table.has_decimal_commas
    delimiter, mark = table.options.marks.get(column, (None, ""))
    if delimiter == table.delimiter and not (mark == "." and table.has_decimal_commas):
        return (point, mark) if mark == "." else (comma, mark)
    row = int((point != comma).argmax())
    if table.delimiter != ";" or "." in coded.at(row):
        table.fail(
            row,
            f"{column} is {coded.at(row)!r}, which may mean {point[row]:g} or {comma[row]:g}. "
            "Say which mark starts the decimals: dataset.decimal=point or dataset.decimal=comma.",
        )
    return comma, ","


def _refuse_pairs(table: Table, column: str, cells: list[str]) -> None:
    """Where commas also separate cells, `4,17` may be two whole numbers.

    Decimals either drop their last zeros, or all have one length and now and then start with 0.
    """
    pairs = [re.fullmatch(r"-?\d+,(0|[1-9]\d*)", cell) for cell in cells]
    if len(ends := [pair[1] for pair in pairs if pair]) < len(cells):
        return
    lengths = set(map(len, ends))
    if (len(lengths) > 1 and any(end[-1] == "0" for end in ends)) or (
        lengths != {1} and len(ends) > 40
    ):
        raise UserError(
            f"{table.file}: {column} has cells such as {cells[0]!r}. If each is one number, add "
            "dataset.decimal=comma. If each is two numbers, add dataset.decimal=point."
        )


def _with_mark(coded: Coded, mark: str) -> NDArray[np.float64]:
    def number(text: str) -> float:
        if match := _FORMS[mark].fullmatch(text := text.replace("−", "-")):
            with suppress(ValueError):
                return float(text.replace(match["group"] or "_", "").replace(",", "."))
        return math.nan

    return np.array([*map(number, coded.values), math.nan])[coded.codes]
