"""Features of nodes, edges or graphs from a table: numbers as they are, and categories one-hot."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.names import TEXT
from gpcd.data.files.numbers import is_number, is_numeric, read_column
from gpcd.data.files.report import Fault, Unusable
from gpcd.data.files.tables import Table
from gpcd.data.reading import limits
from gpcd.data.reading.categories import (
    natural_order,
    set_one_hot,
    similar_names,
    some,
    unseen_note,
)
from gpcd.errors import UserError

# Each column's name, in the order of the features, with its categories, or None for a number.
Schema = Mapping[str, Sequence[str] | None]

_MANY_CATEGORIES = 50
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
    """A feature for every column. They are sorted by name, so their order does not matter."""
    schema: dict[str, list[str] | None] = {}
    for name in natural_order(table.columns):
        if (table.columns[name] == "").all():
            table.note(f"column {name!r} is empty, and is not used.")
        elif name not in (*categorical, *table.options.categorical) and is_numeric(table, name):
            schema[name] = None
        else:
            schema[name] = categories = natural_order(
                set(table.coded(name, blanks=True).values) - set(table.options.missing)
            )
            for group in similar_names(categories)[:1]:
                table.note(f"{name!r} has {some(group)}, which count as different categories.")
            if len(categories) > max(_MANY_CATEGORIES, len(table) / 2):
                table.note(
                    f"{name!r} has {len(categories):,} categories in {len(table):,} rows. If it "
                    f"is a name or an id, leave it out with {table.options.adding('ignore', name)}."
                )
    return schema


def feature_matrix(table: Table, schema: Schema, role: str = "feature") -> NDArray[np.float32]:
    """`[rows, F]`. A category that is blank, or not in the schema, gives zeros."""
    if missing := [name for name in schema if name not in table]:
        raise UserError(f"{table.file} lacks {some(missing)}, which the model was trained on.")
    widths = {name: 1 if known is None else len(known) for name, known in schema.items()}
    x, start, faults = _zeros(table, widths), 0, list[Fault]()
    for name, known in schema.items():
        if role:
            table.serves(f"{role} ({'number' if known is None else 'category'})", name)
        if known is None:
            categorical = table.options.adding("categorical", name)
            try:
                remedy = f"Correct it or, for categories, train with {categorical}."
                x[:, start] = read_column(table, name, remedy)
            except Unusable as error:
                faults += error.faults
        else:
            coded = table.coded(name, blanks=True)
            set_one_hot(x, start, coded.within(known))
            if unseen := natural_order(set(coded.values) - {*known, *table.options.missing}):
                table.note(unseen_note(repr(name), unseen))
        start += widths[name]
    if faults:
        raise Unusable(faults)
    return x


def _zeros(table: Table, widths: Mapping[str, int]) -> NDArray[np.float32]:
    options, widest = table.options, max(widths, key=widths.__getitem__, default="")
    remedy = f"Its widest column is {widest!r}; {options.adding('ignore', widest)} leaves that out."
    limits.check_features(sum(widths.values()), len(table), table.file, remedy)
    count, asked = widths.get(widest, 0), widest in options.categorical or options.version == 1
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
