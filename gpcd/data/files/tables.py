"""One reader for every table of a user's. Cells stay text until a caller asks for more."""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.names import INVISIBLE, Coded, encode
from gpcd.data.files.rows import TITLE_ROWS, Rows, open_rows
from gpcd.data.reading.categories import some
from gpcd.data.reading.folders import File
from gpcd.data.reading.limits import MAX_COLUMNS
from gpcd.errors import UserError

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet")
_TEXT = np.dtypes.StringDType()
_CELLS_PER_CHUNK = 60_000
# Another name counts only where the column's own name is absent.
_OTHER_NAMES = {
    "graph": ("graph_id", "graphid", "id"),
    "node": ("node_id", "nodeid", "id"),
    "source": ("src", "from"),
    "target": ("dst", "to"),
    "label": ("labels", "class"),
    "candidates": ("candidate",),
    "annotator": ("annotator_id", "rater", "worker"),
    "text": ("sentence",),
}


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty.

    Attributes:
        columns: Stripped cells, by the column's name in lower case with `_` for spaces.
        numbers: Each row's number, as a spreadsheet shows it.
        notes: Sentences on what was skipped or assumed. Callers add their own.
    """

    file: File
    columns: dict[str, NDArray[Any]]
    numbers: NDArray[np.int64]
    delimiter: str = ""
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether semicolons separate the cells, and some near the top look like `1,5`."""
        cells = (cell for column in self.columns.values() for cell in column[:200].tolist())
        return self.delimiter == ";" and any(re.fullmatch(r"-?[\d.]+,\d+", c) for c in cells)

    def fail(self, row: int, fault: str) -> NoReturn:
        raise UserError(f"{self.file}, row {self.numbers[row]}: {fault}")

    def note(self, text: str) -> None:
        self.notes.append(f"{self.file.name}: {text}")

    def note_unused(self, *used: str) -> None:
        if unused := [column for column in self.columns if column not in used]:
            self.note(f"these columns are not used: {some(unused)}.")

    def only(self, rows: NDArray[Any]) -> Self:
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def without(self, names: Collection[str]) -> Self:
        kept = {name: cells for name, cells in self.columns.items() if name not in names}
        return replace(self, columns=kept)

    def filled(self, column: str) -> NDArray[Any]:
        """The cells of a column in which none may be blank."""
        if (blank := self.columns[column] == "").any():
            self.fail(int(blank.argmax()), f"{column} is empty. Fill it in, or delete the row.")
        return self.columns[column]

    def coded(self, column: str, *, blanks: bool = False) -> Coded:
        return encode(self.columns[column] if blanks else self.filled(column))


def column_name(header: str) -> str:
    name = unicodedata.normalize("NFC", header).strip(INVISIBLE + "#")
    return re.sub(r"\s+", "_", name.casefold().strip())


def _names(header: Sequence[str], known: Collection[str], ignore: Collection[str]) -> list[str]:
    names = [column_name(cell) for cell in header]
    for name in known:
        for other in _OTHER_NAMES.get(name, ()):
            if name not in names and other in names and other not in ignore:
                names[names.index(other)] = name
    return names


def read_table(
    file: File, needed: Sequence[str], optional: Sequence[str], ignore: list[str], notes: list[str]
) -> Table:
    """Read a table whose header has the `needed` columns. `"a|b"` is satisfied by either."""
    choices = [name.split("|") for name in needed]
    known = [name for choice in choices for name in choice] + list(optional)

    def score(row: Sequence[str]) -> int:
        names = set(_names(row, known, ignore))
        return len(names & set(known)) if all(names & set(c) for c in choices) else 0

    with open_rows(file, score) as rows:
        if not rows.header:
            first = next((row for row in rows.above if any(row)), None)
            raise UserError(
                f"{file} needs a header with {', '.join(needed).replace('|', ' or ')} in its first "
                f"{TITLE_ROWS} rows, separated by commas, semicolons or tabs. "
                + (f"It starts with {some(first, 8)}." if first else "It is empty.")
            )
        table = _table(file, rows, _names(rows.header, known, ignore), notes)
    if lost := [c[0] for c in choices if set(c) & set(table.columns) <= set(ignore)]:
        raise UserError(f"{file} needs its column {lost[0]}. Take that out of dataset.ignore.")
    return table


def _table(file: File, rows: Rows, names: list[str], notes: list[str]) -> Table:
    names = [name or f"unnamed: {position}" for position, name in enumerate(names)]
    if len(names) > MAX_COLUMNS:
        raise UserError(f"{file} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise UserError(f"{file} has two columns named {twice!r}. Rename or delete one.")
    first = rows.first_number or len(rows.above) + 2
    cells = np.concatenate([*_chunks(file, rows.body, len(names), first)]).reshape(-1, len(names))
    repeats = (cells == [cell.strip() for cell in rows.header]).all(1) & (len(names) > 1)
    kept = np.flatnonzero((cells != "").any(1) & ~repeats)
    columns = {name: column[kept] for name, column in zip(names, cells.T, strict=True)}
    table = Table(file, columns, kept + first, rows.delimiter, notes)
    if titles := sum(any(row) for row in rows.above):
        table.note(f"skipped {titles} row(s) above the header.")
    if repeats.any():
        table.note(f"skipped {repeats.sum()} row(s) that repeat the header.")
    return _without_unnamed(table)


def _chunks(file: File, body: Iterator[list[str]], width: int, first: int) -> Iterator[Any]:
    """All cells, in flat arrays. Compact text takes far less memory than objects."""
    cells: list[str] = []
    for number, row in enumerate(body, first):
        if "\0" in "".join(row):
            raise UserError(f"{file}, row {number}: it holds a NUL byte. Save it as UTF-8.")
        cells += map(str.strip, row if len(row) == width else _fit(row, width, file, number))
        if len(cells) > _CELLS_PER_CHUNK:
            yield np.array(cells, _TEXT)
            cells = []
    yield np.array(cells, _TEXT)


def _fit(row: list[str], width: int, file: File, number: int) -> list[str]:
    if any(cell.strip() for cell in row[width:]):
        raise UserError(
            f"{file}, row {number}: it has {len(row)} cells, but the header has {width}. Put "
            "quotation marks round a cell that holds a comma (a decimal comma too), or name the "
            "extra column."
        )
    return row[:width] + [""] * (width - len(row))


def _without_unnamed(table: Table) -> Table:
    """Drop nameless columns that are empty, or that number the rows as pandas and R do."""
    unnamed = [name for name in table.columns if re.fullmatch(r"unnamed:[ _]\d+", name)]
    for position, (name, cells) in enumerate(table.columns.items(), 1):
        if name in unnamed and (filled := cells != "").any():
            if position > 1 or not np.strings.isdigit(cells).all():
                row = int(filled.argmax())
                table.fail(row, f"column {position} holds {cells[row]!r} but has no name. Name it.")
            table.note("its nameless first column is taken to number the rows, and is not used.")
    return table.without(unnamed)


def find_table(files: Sequence[File], stem: str) -> File | None:
    """The one file named like `edges.csv` or `Edges.xlsx`, if there is one."""
    found = [f for f in files if f.name.lower() in [stem + suffix for suffix in SUFFIXES]]
    if len(found) > 1:
        raise UserError(f"Both {found[0]} and {found[1]} are there. Keep only the one to read.")
    return found[0] if found else None
