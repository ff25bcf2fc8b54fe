"""Features of nodes, edges or graphs from a table: numbers as they are, and categories one-hot."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.missing import is_missing
from gpcd.data.files.names import TEXT
from gpcd.data.files.numbers import is_number, is_numeric, read_column
from gpcd.data.files.report import Fault, Unusable
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import (
    natural_order,
    set_one_hot,
    some,
    unseen_note,
)
from gpcd.errors import UserError
from gpcd.system import limits
from gpcd.system.spelling import looks_missing, matcher, merge_spellings, missing_marks

# Each column's name, in the order of the features, with its categories, or None for a number.
Schema = Mapping[str, Sequence[str] | None]

_CHANCE_OF_NEW = 0.5  # that a row has a category which training lacked, generously
_ROW_NUMBERS = re.compile(r"index|level_0|row|row_?(id|number|names?)|x(\.\d)?|\.\.\.1")
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_BETWEEN_ENTRIES = re.compile(r"\s*[,|]\s*|\s+")


def numbers_rows(table: Table, name: str) -> bool:
    """Whether a column is the index that pandas or R wrote, and that was then saved with a name."""
    cells = table.columns[name]
    if not _ROW_NUMBERS.fullmatch(name) or len(cells) < 3 or not np.strings.isdecimal(cells).all():
        return False
    if name in ("index", "level_0"):  # they repeat after a concatenation
        return True
    # `x` may well be a coordinate, unless it comes first.
    first = name[0] != "x" or table.title(name) == next(iter(table.report.roles[table.file.name]))
    return first and len(set(cells)) == len(cells)


def holds_vectors(table: Table, name: str, *, commas: bool = False) -> bool:
    """Whether cells look like `[1, 2]`, `[1 2]` or `0.5,0.25`; with `commas`, also `1,2`."""
    if len(table) == 0 or name in table.options.categorical:
        return False
    first = table.columns[name][0]
    commas |= table.options.decimal == "point" and not re.fullmatch(r"-?\d{1,3}(,\d{3})+.*", first)
    separated = re.search("[,|]", first) and (commas or ("." in first and not is_number(first)))
    return bool(first[:1] == "[" or separated) and all(map(_NUMBER.fullmatch, _entries(first)))


def with_vectors(table: Table, *, commas: bool = False) -> Table:
    """The table with a column for each entry of its vectors."""
    columns, titles = {}, dict(table.titles)
    for name, cells in table.columns.items():
        if not holds_vectors(table, name, commas=commas):
            columns[name] = cells
            continue
        width = len(_entries(cells[0]))
        limits.check_features(len(columns) + width, len(cells), table.file, "Shorten its vectors.")
        entries = np.empty((len(cells), width), TEXT)
        for row, cell in enumerate(cells):
            if len(found := _entries(cell)) != width:
                categorical = table.options.adding("categorical", name)
                fault = f"{name} has {len(found)} numbers, but {width} in the first row."
                table.fail(row, f"{fault} Correct it or, for categories, add {categorical}.")
            entries[row] = found
        for index, column in enumerate(entries.T):
            columns[f"{name}[{index}]"], titles[f"{name}[{index}]"] = column, table.title(name)
    return replace(table, columns=columns, titles=titles)


def _entries(cell: str) -> list[str]:
    return _BETWEEN_ENTRIES.split(cell.strip("[] "))


def infer_schema(table: Table, categorical: Collection[str] = ()) -> dict[str, list[str] | None]:
    """A feature for every column. They are sorted by name, so their order does not matter.

    The `categorical` columns were made by a program, so their values are taken as they are.
    """
    schema: dict[str, list[str] | None] = {}
    for name in natural_order(table.columns):
        if name in categorical:
            schema[name] = natural_order(table.coded(name).values)
        elif name not in table.options.categorical and len(table) and is_numeric(table, name):
            schema[name] = None
        elif categories := _categories(table, name):
            schema[name] = categories
        else:
            table.note(f"column {name!r} is empty, and is not used.")
    return schema


def _categories(table: Table, name: str) -> list[str]:
    """One spelling of each value. A mark such as `none` that may be a real value stays one."""
    codes, values = table.coded(name, blanks=True)
    options, counts = table.options, np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    absent = missing_marks(values)[0] | {v for v in values if is_missing(v, options.missing)}
    filled = {v: count for v, count in zip(values, counts.tolist(), strict=True) if v not in absent}
    same, doubtful = merge_spellings(filled)
    if doubtful and name not in options.categorical:
        raise UserError(
            f"{table.file}: in {table.title(name)!r}, {some(doubtful[0])} may be one category or "
            "several. Spell them alike or, if they differ, add "
            f"{options.adding('categorical', name)}."
        )
    table.report.blanks[name] = 1 - sum(filled.values()) / max(len(table), 1)
    return natural_order(same.values(), ignore_case=any(v != own for v, own in same.items()))


def feature_matrix(table: Table, schema: Schema, role: str = "feature") -> NDArray[np.float32]:
    """`[rows, F]`. A category that is blank, or not in the schema, gives zeros."""
    spared = {name for name in table.options.ignore if schema.get(name)}
    if missing := [name for name in schema if name not in table and name not in spared]:
        raise UserError(f"{table.file} lacks {some(missing)}, which the model was trained on.")
    widths = {name: 1 if known is None else len(known) for name, known in schema.items()}
    x, start, faults = _zeros(table, widths), 0, list[Fault]()
    for name, known in schema.items():
        if role and name in table:
            table.serves(f"{role} ({'number' if known is None else 'category'})", name)
        if known is None:
            categorical = table.options.adding("categorical", name)
            try:
                remedy = f"Correct it or, for categories, train with {categorical}."
                x[:, start] = read_column(table, name, remedy)
            except Unusable as error:
                faults += error.faults
        elif name in table:
            set_one_hot(x, start, _category_codes(table, name, known, typed=bool(role)))
        start += widths[name]
    if faults:
        raise Unusable(faults)
    return x


def _category_codes(table: Table, name: str, known: Sequence[str], typed: bool) -> NDArray[Any]:
    """Each row's position in `known`, or -1. A `typed` column must have some known value."""
    coded, options = table.coded(name, blanks=True), table.options
    find = matcher(known) if typed else dict(zip(known, known, strict=True)).get
    found = [find(value) or "" for value in coded.values]
    codes = coded._replace(values=found).within(known)
    unknown = (value for value, own in zip(coded.values, found, strict=True) if not own)
    unseen = natural_order(
        v for v in unknown if not looks_missing(v) and not is_missing(v, options.missing)
    )
    # A few rows may all be new, or all be blank where blanks were common in training.
    chance = max(options.blanks.get(name, 0), _CHANCE_OF_NEW * bool(unseen)) ** len(table)
    if typed and known and chance < 0.001 and (codes < 0).all():
        fault = f"has only new values ({some(unseen)})" if unseen else "is blank"
        raise UserError(
            f"{table.file}: {table.title(name)!r} {fault}, but the model needs it, and knows "
            f"{some(known)}. Correct it or, to predict without it, add "
            f"{options.adding('ignore', name)}."
        )
    if unseen:
        table.note(unseen_note(repr(name), unseen))
    return codes


def _zeros(table: Table, widths: Mapping[str, int]) -> NDArray[np.float32]:
    options, widest = table.options, max(widths, key=widths.__getitem__, default="")
    remedy = f"Its widest column is {widest!r}; {options.adding('ignore', widest)} leaves that out."
    limits.check_features(sum(widths.values()), len(table), table.file, remedy)
    count, asked = widths.get(widest, 0), widest in options.categorical
    if count > 1000 and count * len(table) > limits.MAX_ONE_HOT_CELLS and not asked:
        raise UserError(
            f"{table.file}: {count:,} categories in {len(table):,} rows take "
            f"{count * len(table) / 2**28:.1f} GiB one-hot, and look like names or ids. {remedy} "
            f"To keep it, add {options.adding('categorical', widest)}."
        )
    try:
        return np.zeros((len(table), sum(widths.values())), np.float32)
    except MemoryError:
        raise UserError(f"The features of {table.file} do not fit in memory. {remedy}") from None


def describe(schema: Schema) -> list[dict[str, Any]]:
    """The schema as plain values whose order survives any storage."""
    return [{"name": name, "categories": known} for name, known in schema.items()]


def schema_of(reader: Mapping[str, Any], part: str = "columns") -> Schema:
    return {column["name"]: column["categories"] for column in reader.get(part, ())}
