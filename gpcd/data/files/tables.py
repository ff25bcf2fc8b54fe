"""One reader for every table of a user's. Cells stay text until a caller asks for more."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.columns import Wanted, choose_one, names_of
from gpcd.data.files.names import TEXT, Coded, encode
from gpcd.data.files.options import ROLES, Options
from gpcd.data.files.report import Fault, Report, Unusable
from gpcd.data.files.rows import TITLE_ROWS, Rows, as_text, open_rows
from gpcd.data.reading.categories import some
from gpcd.data.reading.folders import File, Frame, list_files
from gpcd.errors import UserError
from gpcd.system.limits import MAX_ABSENT_CELLS, check_columns

_PLAIN_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".parquet")
SUFFIXES = (*_PLAIN_SUFFIXES, ".json", ".jsonl", ".csv.gz", ".tsv.gz", ".zip")
_CELLS_PER_CHUNK = 60_000
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|mean:?|average:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    """The rows of a file that are not empty.

    Attributes:
        columns: Stripped cells, by the column's role, or else its `column_name`.
        numbers: Each row's number, as a spreadsheet shows it.
        titles: Each column's header as it is written.
        overlong: By their numbers, the cell counts of the rows that the header cannot hold.
        bare_na: The file quotes its text as R does, and no `NA` is quoted.
        written: All columns and rows as they were read, by their titles.
    """

    file: File
    columns: dict[str, NDArray[Any]]
    numbers: NDArray[Any]
    delimiter: str = ""
    report: Report = field(default_factory=Report)
    options: Options = field(default_factory=Options)
    titles: dict[str, str] = field(default_factory=dict)
    overlong: dict[int, int] = field(default_factory=dict)
    bare_na: bool = False
    written: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.numbers)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    @cached_property
    def has_decimal_commas(self) -> bool:
        """Whether a cell looks like `1,5`. Where semicolons separate cells, `1,500` counts too."""
        grouped = "" if self.delimiter == ";" else r"(?!-?[1-9]\d{0,2},\d{3}$)"
        number = re.compile(rf"{grouped}-?[\d.]+,\d+")
        with_comma = (cells[np.strings.find(cells, ",") > 0] for cells in self.columns.values())
        return any(number.fullmatch(cell) for cells in with_comma for cell in cells[:200])

    def title(self, column: str) -> str:
        return self.titles.get(column, column)

    def fail(self, row: int, fault: str) -> NoReturn:
        raise UserError(f"{self.file}, row {self.numbers[row]}: {fault}")

    def reject(
        self, bad: NDArray[Any], reason: Callable[[int], str], remedy: str, *, whole: bool = True
    ) -> None:
        """Raise `Unusable` for the `bad` rows, if any. With `whole`, their items are lost too."""
        if rows := np.flatnonzero(bad).tolist():
            key = next((key for key in ("graph", "node") if whole and key in self), None)
            graph = key and self.coded(key, blanks=True).at
            numbers = self.numbers.tolist()
            raise Unusable(
                [
                    Fault(self.file, numbers[r], graph(r) if graph else "", reason(r), remedy)
                    for r in rows
                ]
            )

    def reject_overlong(self) -> None:
        self.reject(
            np.isin(self.numbers, list(self.overlong)),
            lambda row: f"it has {self.overlong[self.numbers[row]]} cells, more than the header.",
            "Put quotation marks round a cell that holds a comma (a decimal comma too), or name "
            "the extra column.",
        )

    def note(self, text: str) -> None:
        self.report.notes.append(f"{self.file.name}: {text}")

    def serves(self, role: str, *columns: str) -> None:
        """Record what columns are used for."""
        roles = self.report.roles.setdefault(self.file.name, {})
        roles.update((self.title(column), role) for column in columns)

    def note_unused(self, *used: str) -> None:
        if unused := [column for column in self.columns if column not in used]:
            self.note(f"these columns are not used: {some(unused)}.")
            self.serves("not used", *unused)

    def only(self, rows: NDArray[Any]) -> Self:
        columns = {name: cells[rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, numbers=self.numbers[rows])

    def without(self, names: Collection[str]) -> Self:
        return self.having(*(name for name in self.columns if name not in names))

    def having(self, *names: str) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names if name in self})

    def filled(self, column: str) -> NDArray[Any]:
        """The cells of a column in which none may be blank."""
        remedy = "Fill it in, or delete the row."
        self.reject(self.columns[column] == "", lambda _: f"{column} is empty.", remedy)
        return self.columns[column]

    def coded(self, column: str, *, blanks: bool = False) -> Coded:
        return encode(self.columns[column] if blanks else self.filled(column))


def read_table(file: File, wanted: Wanted, report: Report) -> Table:
    """The table, with its columns renamed after their roles."""
    if file.suffix == ".zip" and file.member is None:
        return _stacked(file, wanted, report)
    with open_rows(file, wanted.score) as rows:
        if isinstance(file, Frame):
            table = _of_frame(file, report, wanted)
        elif not rows.header:
            _no_header(file, rows.above, wanted)
        else:
            table = _without_total(_table(file, rows, report, wanted))
            _refuse_data_as_header(table, wanted)
    roles = wanted.roles(list(table.columns))
    table = replace(table, written={table.title(n): cells for n, cells in table.columns.items()})
    ignored = set(wanted.options.ignore)
    played = {name: role for role, name in reversed(roles.items())}
    report.roles[file.name] = {
        title: played.get(name, "ignored" if name in ignored else "not used")
        for name, title in table.titles.items()
    }
    # A column that bears a role's name but does not play it must not be taken for it.
    others = [name for name in table.columns if name not in played and name not in ignored]
    names = {f"{name}_" if name in wanted.known else name: name for name in others}
    order = {name: position for position, name in enumerate(table.columns)}
    names = dict(sorted((names | roles).items(), key=lambda pair: order[pair[1]]))
    columns = {new: table.columns[old] for new, old in names.items()}
    titles = {new: table.title(old) for new, old in names.items()}
    return _without_unnamed(replace(table, columns=columns, titles=titles))


def read_plain_table(file: File, *needed: str) -> Table:
    """A table that belongs to no data set."""
    table = read_table(file, Wanted(needed, (), Options()), Report())
    table.reject_overlong()
    return table


def _stacked(archive: File, wanted: Wanted, report: Report) -> Table:
    """An archive with one table for each annotator, as doccano exports them."""
    files = [file for file in list_files(archive.path) if file.read(64).strip(b"[] \r\n")]
    tables = [read_table(file, wanted, report) for file in files]  # an idle member's is empty
    for table in tables:
        table.reject_overlong()
    if not tables or any(table.columns.keys() != tables[0].columns.keys() for table in tables):
        raise UserError(f"{archive} must hold a table for each annotator, all with one header.")
    columns = {
        name: np.concatenate([t.columns[name] for t in tables]) for name in tables[0].columns
    }
    if "label" in columns and "annotator" not in columns and not files[0].name.startswith("all."):
        names = [table.file.name.rpartition(".")[0] for table in tables]
        columns["annotator"] = np.array(names, TEXT).repeat(list(map(len, tables)))
    report.roles[archive.name] = report.roles[tables[0].file.name]
    numbers = [f"{number} of {table.file.name}" for table in tables for number in table.numbers]
    stacked = replace(tables[0], file=archive, columns=columns, written={})
    return replace(stacked, numbers=np.array(numbers, object))


def _no_header(file: File, top: list[list[str]], wanted: Wanted) -> NoReturn:
    # A header may leave its first cell blank, as pandas and R do.
    first = max(top, key=lambda row: sum(map(bool, row[1:])), default=[])
    first = first if sum(map(bool, first)) > 1 else next(filter(any, top), first)
    check_columns(len(first), file)
    needed = ", ".join(" or ".join(choice) for choice in wanted.choices) or "two or more columns"
    found = (
        f"It starts with {some(first, 20)}.{wanted.advice(first)}" if any(first) else "It is empty."
    )
    raise UserError(
        f"{file} needs a header with {needed} in its first {TITLE_ROWS} rows, separated by "
        f"commas, semicolons or tabs. {found}"
    )


def _of_frame(file: Frame, report: Report, wanted: Wanted) -> Table:
    header = list(map(str, file.frame.columns))
    if wanted.lacking(wanted.roles(names_of(header))) or not header:
        _no_header(file, [header], wanted)
    check_columns(len(header), file)
    names, columns = _distinct(file, names_of(header), wanted), list[Any]()
    for _, cells in file.frame.items():
        if cells.dtype.kind == "f" and (cells % 1).any():
            columns.append(np.where(cells.isna(), "", cells.to_numpy(na_value=0).astype(TEXT)))
        else:
            columns.append(np.array([as_text(cell).strip() for cell in cells.tolist()], TEXT))
    titles, numbers = dict(zip(names, header, strict=True)), np.arange(len(file.frame))
    return Table(
        file, dict(zip(names, columns, strict=True)), numbers, "", report, wanted.options, titles
    )


def _without_total(table: Table) -> Table:
    """A spreadsheet's last row may be called `Total`, and hold the sums or means of the others."""
    last = [cells[-1] for cells in table.columns.values()] if len(table) > 3 else []
    if not any(map(_TOTAL.fullmatch, last)):
        return table
    for cells in table.columns.values():
        with suppress(ValueError):
            *above, own = np.strings.replace(cells[cells != ""], ",", ".").astype(float)
            alone = all(
                (c[:-1] != c[-1]).all() for c in table.columns.values() if _TOTAL.fullmatch(c[-1])
            )
            if (
                alone
                and above
                and cells[-1]
                and np.isclose(own, [sum(above), np.mean(above)], 1e-3, 0.006).any()
            ):
                table.note(f"row {table.numbers[-1]} is a total of the others, and is skipped.")
                return table.only(np.arange(len(table) - 1))
    return table


def _refuse_data_as_header(table: Table, wanted: Wanted) -> None:
    """Where no column has a name that we know, titles must not be like the cells below them."""
    if Wanted([], ROLES, Options()).roles(list(table.columns)):
        return
    titles = list(table.titles.values())
    numbers = [title for title in titles if re.fullmatch(r"-?\d+([.,]\d+)?", title)]
    counting = numbers == list(map(str, range(len(numbers)))) and len(numbers) < len(titles)
    repeated = [
        t
        for n, t in table.titles.items()
        if not (counting and t in numbers) and (table.columns[n] == t).any()
    ]
    if repeated or (not counting and 2 * len(numbers) > len(titles)):
        raise UserError(
            f"{table.file} starts with {some(titles, 8)}, which looks like a row of data. Add a "
            "header above it, which names the columns."
        )


def _table(file: File, rows: Rows, report: Report, wanted: Wanted) -> Table:
    header, top = [cell.strip() for cell in rows.header], list(islice(rows.body, 20))
    if rows.quoted and top and all(len(row) == len(header) + 1 and row[0].isdigit() for row in top):
        header.insert(0, "")  # R's write.table gives its row names no header
    check_columns(len(header), file)
    names, overlong = _distinct(file, names_of(header), wanted), dict[int, int]()
    first = rows.first_number or len(rows.above) + 2
    cells = np.concatenate([*_chunks(file, chain(top, rows.body), len(names), first, overlong)])
    cells = cells.reshape(-1, len(names))
    repeats = (cells == np.array(header, TEXT)).all(1) & (len(names) > 1)
    wanted_rows = (cells != "").any(1) & ~repeats
    wanted_rows[[number - first for number in overlong]] = True
    kept = np.flatnonzero(wanted_rows)
    columns = dict(zip(names, (cells if len(kept) == len(cells) else cells[kept]).T, strict=True))
    titles = {name: title or name for name, title in zip(names, header, strict=True)}
    table = Table(file, columns, kept + first, rows.delimiter, report, wanted.options, titles)
    table = replace(table, overlong=overlong, bare_na=rows.bare_na)
    if above := sum(any(row) for row in rows.above):
        table.note(f"skipped {above} row(s) above the header.")
    if repeats.any():
        table.note(f"skipped {repeats.sum()} row(s) that repeat the header.")
    return table


def _distinct(file: File, names: list[str], wanted: Wanted) -> list[str]:
    """A name may repeat only where the user has said which columns matter, and it is none."""
    options, seen, distinct = wanted.options, Counter[str](), []
    for name in names:
        needed = name in (*wanted.known, *options.columns.values())
        if seen[name] and (needed or not options.columns):
            raise UserError(f"{file} has two columns named {name!r}. Rename or delete one.")
        distinct.append(f"{name} ({seen[name] + 1})" if seen[name] else name)
        seen[name] += 1
    return distinct


def _chunks(
    file: File, body: Iterator[list[str]], width: int, first: int, overlong: dict[int, int]
) -> Iterator[Any]:
    """All cells, in flat arrays. Compact text takes far less memory than objects."""
    absent = 0
    while True:
        # One flat list: keeping a list for each row would keep the garbage collector busy.
        cells: list[str] = []
        for row in islice(body, max(50, _CELLS_PER_CHUNK // width)):
            if len(row) != width:
                absent += width - len(row)
                if any(cell.strip() for cell in row[width:]):
                    overlong[first + len(cells) // width] = len(row)
                row = row[:width] + [""] * (width - len(row))
            cells += row
        if "\0" in "".join(cells):
            number = first + next(i for i, cell in enumerate(cells) if "\0" in cell) // width
            raise UserError(f"{file}, row {number}: it holds a NUL byte. Save it as UTF-8.")
        first += len(cells) // width
        if absent > MAX_ABSENT_CELLS + 100 * first:
            raise UserError(
                f"{file}: its rows lack more cells than the limit of {MAX_ABSENT_CELLS:,}. "
                "Check its header, or give a row for each vote."
            )
        yield np.array(list(map(str.strip, cells)), TEXT)
        if not cells:
            return


def _without_unnamed(table: Table) -> Table:
    """Drop nameless columns that are empty, or that number the rows as pandas and R do."""
    unnamed = [name for name in table.columns if re.fullmatch(r"unnamed:_\d+(\.\d+)?", name)]
    for name in unnamed:
        if (filled := (cells := table.columns[name]) != "").any():
            if not name.startswith("unnamed:_0") or not np.strings.isdigit(cells).all():
                row, position = int(filled.argmax()), int(re.split(r"[_.]", name)[1]) + 1
                advice = choose_one("graph", [name]) if position == 1 else ""
                fault = f"column {position} holds {cells[row]!r} but has no name. Name it, or add"
                table.fail(row, f"{fault} {table.options.adding('ignore', name)}. {advice}")
            table.note("its nameless first column is taken to number the rows, and is not used.")
    return table.without(unnamed)


def find_table(files: Sequence[File], stem: str) -> File | None:
    """The one file named like `edges.csv` or `Edges.xlsx`, if there is one."""
    found = [f for f in files if f.name.lower() in [stem + suffix for suffix in SUFFIXES]]
    found = [file for file in found if file.name.lower().endswith(_PLAIN_SUFFIXES)] or found
    if len(found) > 1:
        raise UserError(f"Both {found[0]} and {found[1]} are there. Keep only the one to read.")
    return found[0] if found else None
