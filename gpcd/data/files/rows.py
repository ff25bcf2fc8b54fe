"""The header and the rows of a delimited text, xlsx or Parquet file, all as text."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

from gpcd.data.reading.folders import File, list_files
from gpcd.data.reading.limits import MAX_CELLS
from gpcd.errors import UserError, import_extra

TITLE_ROWS = 50
_DELIMITERS = ",;\t|"

# How much a row looks like the header that is wanted. 0 says that it is not.
HeaderScore = Callable[[Sequence[str]], int]


class Rows(NamedTuple):
    """`above` holds the rows before the header. An empty `header` says that none was found."""

    above: list[list[str]]
    header: list[str]
    body: Iterator[list[str]]
    delimiter: str = ""
    first_number: int | None = None


class UnquotedTabs(Exception):
    """A tab-separated file takes quotation marks as plain characters; read it again so."""


@contextmanager
def open_rows(file: File, score: HeaderScore, *, quoted: bool = True) -> Iterator[Rows]:
    """The format is told from the content, not from the name."""
    start = file.head(8)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{file} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    if start.startswith(b"PK\x03\x04"):
        with _library_errors(file, "an xlsx workbook"), _workbook(file, score) as rows:
            yield rows
    elif start.startswith(b"PAR1"):
        with _library_errors(file, "Parquet"), file.open() as stream:
            yield _parquet(file, stream, score)
    else:
        encoding = file.encoding()
        with file.open() as stream, io.TextIOWrapper(stream, encoding, newline="") as text:
            try:
                yield _delimited(file, text, score, quoted)
            except UnicodeError as error:
                raise UserError(
                    f"{file} is not text in UTF-8, UTF-16 or Windows-1252 ({error}). "
                    "Save it as UTF-8."
                ) from error


def _best_row(rows: Sequence[Sequence[str]], score: HeaderScore) -> tuple[int, int]:
    """The highest score, and the position of the first row that has it."""
    scores = [score(row) for row in rows] or [0]
    return max(scores), scores.index(max(scores))


def _delimited(file: File, text: io.TextIOWrapper, score: HeaderScore, quoted: bool) -> Rows:
    def reader(lines: Iterable[str], delimiter: str, strict: bool) -> Any:
        quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        return csv.reader(
            lines, delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=strict
        )

    def top_rows(delimiter: str) -> list[list[str]]:
        rows = []
        try:
            for row in reader(head, delimiter, False):
                rows.append(row)
        except csv.Error:  # the full reading names the row
            pass
        return rows

    head = list(islice(text, TITLE_ROWS))
    tops = {delimiter: top_rows(delimiter) for delimiter in _DELIMITERS}
    delimiter = max(tops, key=lambda delimiter: _best_row(tops[delimiter], score)[0])
    found, position = _best_row(tops[delimiter], score)
    if not found:
        return Rows(tops[delimiter], [], iter([]))
    header = tops[delimiter][position]
    if len(header) == 1:  # one column of sentences, say, whose commas separate nothing
        delimiter = "\t"
    text.seek(0)
    above = list(islice(reader(text, delimiter, False), position + 1))[:-1]

    def body() -> Iterator[list[str]]:
        rows, count = reader(text, delimiter, True), 0
        try:
            for row in rows:
                # Cells that span lines and hold tabs are rows that a stray mark swallowed.
                count += 1
                if (
                    rows.line_num > count
                    and delimiter == "\t"
                    and any("\t" in cell and "\n" in cell for cell in row)
                ):
                    raise UnquotedTabs
                yield row
        except csv.Error as error:
            if delimiter == "\t" and quoted:
                raise UnquotedTabs from error
            raise UserError(
                f"{file}, row {position + count + 2}: {error}. Check its quotation marks: a cell "
                'that starts with " must end with it, and double any " inside.'
            ) from error

    return Rows(above, header, body(), delimiter)


@contextmanager
def _library_errors(file: File, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles, which we skip
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise UserError(f"Cannot read {file} as {kind}: {error}. Save it again.") from error


@contextmanager
def _workbook(file: File, score: HeaderScore) -> Iterator[Rows]:
    openpyxl = import_extra("openpyxl", "tables")
    if file.member is not None:
        raise UserError(f"{file} is a workbook within an archive. Unpack the archive first.")
    list_files(file.path)  # a workbook is a zip archive, and this checks its unpacked size
    with file.open() as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        found, first = {}, None
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            rows = ([_excel_text(cell) for cell in row] for row in sheet.iter_rows())
            top = list(islice(rows, TITLE_ROWS))
            first = first or top
            best, position = _best_row(top, score)
            if best:
                body = (row for part in (top[position + 1 :], rows) for row in part)
                found[sheet.title] = Rows(top[:position], top[position], body)
        if len(found) > 1:
            raise UserError(f"{file} has a table on each of the sheets {list(found)}. Keep one.")
        yield next(iter(found.values()), Rows(first or [], [], iter([])))


def _excel_text(cell: Any) -> str:
    text = _text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))  # the number 7, shown as 007
    return text


def _parquet(file: File, stream: Any, score: HeaderScore) -> Rows:
    parquet = import_extra("pyarrow.parquet", "tables").ParquetFile(stream)
    header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level")]
    if (cells := parquet.metadata.num_rows * len(header)) > MAX_CELLS:
        raise UserError(f"{file} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
    if not score(header):
        return Rows([header], [], iter([]))
    body = (
        list(map(_text, row))
        for batch in parquet.iter_batches(max(1, 100_000 // len(header)), columns=header)
        for row in zip(*batch.to_pydict().values(), strict=True)
    )
    return Rows([], header, body, first_number=1)


def _text(value: object) -> str:
    """A typed cell as a CSV file would have it."""
    if value is None:
        return ""
    if isinstance(value, float):
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
    elif isinstance(value, list):
        return "|".join(map(_text, value))
    elif isinstance(value, bytes):
        return value.decode()
    elif isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)
