"""Columns of ids, classes and categories as whole numbers."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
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
    codes = _factorize(cells)
    # Codes are given in order of appearance, so each new one raises the running maximum.
    values = cells[np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))].tolist()
    names = [v if v.isascii() and v[:1] != "'" else plain_name(v) for v in values]
    if names == values and "" not in values:
        return Coded(codes, values)
    distinct = [name for name in dict.fromkeys(names) if name]
    return Coded(positions(names, distinct)[codes], distinct)


def _factorize(cells: NDArray[Any]) -> NDArray[np.int64]:
    import pandas as pd

    # Short ASCII text is hashed eight bytes at a time, without an object for each cell.
    if 0 < (longest := np.strings.str_len(cells).max(initial=0)) <= 40:
        with suppress(UnicodeError):
            count = -(-longest // 8)
            words = cells.astype(f"S{8 * count}").view(np.uint64).reshape(-1, count).T
            codes = pd.factorize(words[0])[0]
            for word in words[1:]:
                codes = pd.factorize(codes * len(cells) + pd.factorize(word)[0])[0]
            return codes
    return pd.factorize(cells.astype(object))[0]
