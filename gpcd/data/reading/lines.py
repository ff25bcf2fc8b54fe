"""Text files with one value, or one row of numbers, a line: the TU and DIG formats."""

import array
import io
import math
import re
import warnings
from collections.abc import Generator
from contextlib import closing
from itertools import islice
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpcd.data.reading.folders import File
from gpcd.errors import UserError

_SEPARATOR = re.compile(r"\s*,\s*|\s+")


def read_lines(file: File) -> Generator[tuple[int, str], None, None]:
    """Each line that is not blank, stripped, with its number."""
    encoding = file.encoding()
    with file.open() as stream, io.TextIOWrapper(stream, encoding, "replace") as text:
        for number, line in enumerate(text, 1):
            if stripped := line.strip():
                yield number, stripped


def read_numbers(file: File, *, whole: bool = True, width: int | None = None) -> NDArray[Any]:
    """`[rows, width]` of int64, or of finite float32. Commas or spaces separate the values."""
    try:
        with (
            file.open() as stream,
            io.TextIOWrapper(stream, "utf-8-sig") as text,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("error")  # an empty file, or 1.5 cut to 1
            values = np.loadtxt(
                text,
                np.int64 if whole else np.float32,
                comments=None,
                delimiter="," if b"," in file.head(4096) else None,
                ndmin=2,
            )
        if width in (None, values.shape[1]) and (whole or np.isfinite(values).all()):
            return values
    except (ValueError, OverflowError, Warning):
        pass
    return _read_slowly(file, whole, width)


def _read_slowly(file: File, whole: bool, width: int | None) -> NDArray[Any]:
    """Forgive what can be forgiven, and name the first line that cannot."""
    values: array.array[Any] = array.array("q" if whole else "f")
    for number, line in read_lines(file):
        cells = _SEPARATOR.split(line.rstrip(", \t"))
        width = width or len(cells)
        if len(cells) != width:
            raise UserError(
                f"{file}, line {number}: expected {width} values but found {len(cells)} in "
                f"{line[:60]!r}. Separate values with commas."
            )
        for cell in cells:
            try:
                values.append(_whole(cell) if whole else float(cell))
                if not math.isfinite(values[-1]):
                    raise ValueError(cell)
            except (ValueError, OverflowError):
                kind = "whole" if whole else "finite"
                raise UserError(
                    f"{file}, line {number}: {cell[:60]!r} is not a {kind} number. Correct it."
                ) from None
    return np.array(values, np.int64 if whole else np.float32).reshape(-1, width or 1)


def _whole(cell: str) -> int:
    """Also `3.0` and `3e+00`, as `numpy.savetxt` writes whole numbers."""
    try:
        return int(cell)
    except ValueError:
        if float(cell).is_integer():
            return int(float(cell))
        raise


def fail_at(file: File, row: int, fault: str) -> NoReturn:
    """Raise an error that names the line of a row. Rows count from 0 and skip blank lines."""
    with closing(read_lines(file)) as lines:
        number, line = next(islice(lines, row, None))
    raise UserError(f"{file}, line {number} ({line[:60]!r}): {fault}")


def require_rows(file: File, found: int, expected: int, items: str) -> None:
    if found != expected:
        raise UserError(
            f"{file} has {found:,} lines, but there are {expected:,} {items}. "
            "It needs one line for each."
        )
