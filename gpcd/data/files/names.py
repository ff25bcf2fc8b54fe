"""Columns of ids, classes and categories as whole numbers."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpcd.data.reading.categories import positions
from gpcd.system.spreadsheet import unguarded

TEXT = np.dtypes.StringDType()
INVISIBLE = " \t\ufeff\u200b\x1a\xa0"


class Coded(NamedTuple):
    """A column as its distinct values, and each row's position among them (-1 if blank)."""

    codes: NDArray[np.int64]
    values: list[str]

    def within(self, known: Sequence[str]) -> NDArray[np.int64]:
        """Each row's position in `known`; -1 if it is blank or not there."""
        return np.append(positions(self.values, known), -1)[self.codes]

    def at(self, row: int) -> str:
        return self.values[self.codes[row]] if self.codes[row] >= 0 else ""


def plain_name(text: str) -> str:
    """Composed accents, no invisible ends, and no apostrophe that only guards a formula."""
    return unguarded(unicodedata.normalize("NFC", text).strip(INVISIBLE) or text.strip())


def encode(cells: NDArray[Any]) -> Coded:
    """Code cells as names. Spellings of a name that look the same are one name."""
    seen: dict[str, int] = {}
    codes = np.fromiter((seen.setdefault(cell, len(seen)) for cell in cells), np.int64, len(cells))
    names = [cell if cell.isascii() and cell[:1] != "'" else plain_name(cell) for cell in seen]
    distinct = [name for name in dict.fromkeys(names) if name]
    return Coded(positions(names, distinct)[codes], distinct)
