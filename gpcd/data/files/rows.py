"""The header and the rows of a table's file, all as text, whatever its format."""

import csv
import datetime
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

from gpcd.data.files.records import SDF_SUFFIXES, json_records, sdf_records
from gpcd.data.reading.folders import File, Frame, list_files
from gpcd.errors import UserError, import_extra
from gpcd.system.limits import (
    MAX_ABSENT_CELLS,
    MAX_CELL_CHARACTERS,
    check_cells,
    check_columns,
    check_unpacked,
)

TITLE_ROWS = 50
_DELIMITERS = ",;|\t"

# How much a row looks like the header that is wanted. 0 says that it is not.
HeaderScore = Callable[[Sequence[str]], int]


class Rows(NamedTuple):
    """`above` holds the rows before the header. An empty `header` says that none was found.

    `quoted` says that the header's cells are in quotation marks, and `bare_na` that no `NA` is.
    """

    above: list[list[str]]
    header: list[str]
    body: Iterator[list[str]]
    delimiter: str = ""
    first_number: int | None = None
    quoted: bool = False
    bare_na: bool = False


@contextmanager
def open_rows(file: File, score: HeaderScore) -> Iterator[Rows]:
    """Binary formats are told from the content, and JSON and SDF from the name."""
    if isinstance(file, Frame):
        header, cells = list(map(str, file.frame.columns)), file.frame.itertuples(index=False)
        yield Rows([], header if score(header) else [], ([*map(as_text, row)] for row in cells))
        return
    start = file.read(4)
    if start == b"\xd0\xcf\x11\xe0":
        raise UserError(f"{file} is an old or encrypted Excel file. Save it as xlsx or CSV.")
    if start == b"PK\x03\x04":
        with _library_errors(file, "an xlsx workbook"), file.open() as stream:
            yield _workbook(file, stream, score)
    elif start == b"PAR1":
        with _library_errors(file, "Parquet"), file.open() as stream:
            yield _parquet(file, stream, score)
    elif file.suffix in (".json", ".jsonl"):
        with _library_errors(file, "JSON"):
            yield _records(file, json_records(file), score)
    elif file.suffix in SDF_SUFFIXES:
        yield _records(file, sdf_records(file), score)
    else:
        yield _delimited(file, score)


def _at_header(rows: Iterator[list[str]], score: HeaderScore) -> Rows:
    top = list(islice(rows, TITLE_ROWS))
    if not score(header := max(top, key=score, default=[])):
        return Rows(top, [], rows)
    position = top.index(header)
    return Rows(top[:position], header, chain(top[position + 1 :], rows))


def _delimited(file: File, score: HeaderScore) -> Rows:
    text = file.text()

    def rows(delimiter: str, quoting: Any = csv.QUOTE_MINIMAL) -> Iterator[list[str]]:
        """Titles may quote as they like. From the header on, a stray mark is an error."""
        text.seek(0)
        dialect = {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": True}
        number = 0
        try:
            titles = csv.reader(islice(text, top.index(header)), **dialect)
            for row in chain(titles, csv.reader(text, strict=True, **dialect)):
                number += 1
                yield row
        except csv.Error as error:
            quoting_rule = 'a cell that starts with " must end with it, and double any " inside.'
            fault = f"{error}. Check its quotation marks: {quoting_rule}"
            if "field limit" in str(error):
                fault = f"a cell is longer than the limit of {MAX_CELL_CHARACTERS:,} characters. "
                text.seek(0)
                whole = any(len(line) > MAX_CELL_CHARACTERS for line in text)
                fault += (
                    "Shorten it, or delete its column." if whole else f"Shorten it; {quoting_rule}"
                )
            raise UserError(f"{file}, row {number + 1}: {fault}") from error

    top = list(islice(text, TITLE_ROWS)) or [""]
    check_columns(max(line.count(mark) for line in top for mark in _DELIMITERS), file)
    header = max(top, key=lambda line: score(re.split(f'[{_DELIMITERS}"]', line)))
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_DELIMITERS, key=lambda mark: -score(header.split(mark)))
    # The tab serves a single column, whose commas separate nothing.
    delimiter = sniffer.sniff(header.strip("\r\n")[:1000] + "\t", _DELIMITERS).delimiter
    spaced = [line for line in top[:1] if not re.search(f"[{_DELIMITERS}]", line)]
    if spaced and score(spaced[0].split()) > score(header.split(delimiter)) + 1:
        header, delimiter = spaced[0], " "
    plain = delimiter == "\t" and _has_stray_marks(rows(delimiter))
    body = rows(delimiter, csv.QUOTE_NONE if plain else csv.QUOTE_MINIMAL)
    quoted = not plain and header.startswith('"') and header.rstrip().endswith('"')
    text.seek(0)
    bare_na = quoted and not any('"NA"' in line for line in text)
    return _at_header(body, score)._replace(delimiter=delimiter, quoted=quoted, bare_na=bare_na)


def _has_stray_marks(rows: Iterable[list[str]]) -> bool:
    """Whether quotation marks in a tab-separated file are unpaired, or swallow whole rows."""
    try:
        return any("\t" in cell and "\n" in cell for row in rows for cell in row)
    except UserError:
        return True


@contextmanager
def _library_errors(file: File, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we skip
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        raise UserError(f"Cannot read {file} as {kind}: {error}. Save it again.") from error


def _workbook(file: File, stream: Any, score: HeaderScore) -> Rows:
    openpyxl = import_extra("openpyxl", "tables")
    if file.member is not None:
        raise UserError(f"{file} is a workbook within an archive. Unpack the archive first.")
    for part in list_files(file.path):  # a workbook is a zip archive; this checks its parts' sizes
        part.read(1)
    sheets = {}
    for sheet in openpyxl.load_workbook(stream, read_only=True, data_only=True).worksheets:
        sheet.reset_dimensions()
        sheets[sheet.title] = _at_header((list(map(_excel_text, row)) for row in sheet), score)
    if len(found := [title for title, rows in sheets.items() if rows.header]) > 1:
        raise UserError(f"{file} has a table on each of the sheets {found}. Keep one.")
    return max(sheets.values(), key=lambda rows: (bool(rows.header), bool(rows.above)))


def _excel_text(cell: Any) -> str:
    text = as_text(cell.value)
    if cell.data_type == "n" and text.isdigit() and re.fullmatch("0+", cell.number_format):
        return text.zfill(len(cell.number_format))  # the number 7, shown as 007
    return text


def _parquet(file: File, stream: Any, score: HeaderScore) -> Rows:
    parquet = import_extra("pyarrow.parquet", "tables").ParquetFile(stream)
    header = [name for name in parquet.schema_arrow.names if not name.startswith("__index_level")]
    check_cells(cells := parquet.metadata.num_rows * len(header), file)
    check_unpacked(2 * cells, file.path.stat().st_size, file)  # the least that they take as text
    body = (
        list(map(as_text, row))
        for batch in parquet.iter_batches(max(1, 100_000 // len(header)), columns=header)
        for row in zip(*batch.to_pydict().values(), strict=True)
    )
    return _at_header(chain([header], body), score)._replace(first_number=1)


def _records(file: File, records: list[dict[str, Any]], score: HeaderScore) -> Rows:
    header = list(dict.fromkeys(key for record in records for key in record))
    check_columns(len(header), file)
    if len(header) * len(records) - sum(map(len, records)) > MAX_ABSENT_CELLS:
        raise UserError(
            f"{file}: its records lack more fields than the limit of {MAX_ABSENT_CELLS:,}."
        )
    body = ([as_text(record.get(key)) for key in header] for record in records)
    return _at_header(chain([header], body), score)._replace(first_number=1)


def as_text(value: Any) -> str:
    """A typed cell as a CSV file would have it."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, list | tuple | set | dict):
        value = sorted(value, key=str) if isinstance(value, set) else value
        return json.dumps(value, default=as_text, ensure_ascii=False) if value else ""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    absent = value is None or str(value) in ("nan", "<NA>", "NaT")
    return "" if absent and not isinstance(value, str) else str(value)
