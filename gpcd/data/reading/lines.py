"""Text files with one value, or one row of numbers, a line: the TU and DIG formats."""

import io
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpcd.data.reading.folders import File
from gpcd.errors import UserError


def read_lines(file: File) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, stripped, with its number."""
    return ((n, text) for n, line in enumerate(file.text(), 1) if (text := line.strip()))


def read_numbers(file: File, *, whole: bool = True, width: int | None = None) -> NDArray[Any]:
    """`[rows, width]` of int64, or of finite float32. Commas or spaces separate the values.

    A whole number may be written `3.0` or `3e+00`, as `numpy.savetxt` does.
    """
    text, parts = file.text(), list[NDArray[Any]]()
    while block := (text.read(2**22) + text.readline()).replace(",", " "):
        if block.isspace():
            continue
        width = width or len(io.StringIO(block.lstrip(), None).readline().split())
        if (values := _parse(block, whole, width)) is None:
            lines = (line for line in io.StringIO(block, None) if not line.isspace())
            row = next((i for i, t in enumerate(lines) if _parse(t, whole, width) is None), 0)
            fault = f"expected {width} {'whole' if whole else 'finite'} number(s). Correct it."
            fail_at(file, sum(map(len, parts)) + row, fault)
        parts.append(values)
    text.close()
    return np.concatenate(parts) if parts else np.empty((0, width or 1), np.int64)


def _parse(text: str, whole: bool, width: int) -> NDArray[Any] | None:
    try:
        with warnings.catch_warnings(action="error"):  # no numbers, or too large ones
            kind = np.int64 if whole and not any(mark in text for mark in ".eE") else np.float64
            read = np.loadtxt(io.StringIO(text, None), kind, comments=None, ndmin=2)
            values = read.astype(np.int64 if whole else np.float32)
    except (ValueError, OverflowError, Warning):
        return None
    valid = values == read if whole else np.isfinite(values)
    return values if values.shape[1] == width and valid.all() else None


def fail_at(file: File, row: int, fault: str) -> NoReturn:
    """Raise an error that names the line of a row. Rows count from 0 and skip blank lines."""
    number, line = next(islice(read_lines(file), row, None))
    raise UserError(f"{file}, line {number} ({line[:60]!r}): {fault}")


def require_rows(file: File, found: int, expected: int, items: str) -> None:
    if found != expected:
        raise UserError(
            f"{file} has {found:,} lines, but there are {expected:,} {items}. "
            "It needs one line for each."
        )
