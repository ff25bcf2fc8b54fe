"""Node features from the columns of a table: numbers as they are, and categories one-hot."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.numbers import Decimal, is_numeric, read_column
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import (
    natural_order,
    set_one_hot,
    similar_names,
    some,
    unseen_note,
)
from gpcd.data.reading.limits import check_features
from gpcd.errors import UserError

# Each column's name, in the order of the features, with its categories, or None for a number.
Schema = Mapping[str, Sequence[str] | None]

_MANY_CATEGORIES = 50


def infer_schema(table: Table, categorical: Collection[str] = ()) -> dict[str, list[str] | None]:
    """A feature for every column. They are sorted by name, so their order does not matter."""
    schema: dict[str, list[str] | None] = {}
    for name in natural_order(table.columns):
        if (table.columns[name] == "").all():
            table.note(f"column {name!r} is empty, and is not used.")
        elif name not in categorical and is_numeric(table, name):
            schema[name] = None
        else:
            schema[name] = categories = natural_order(table.coded(name, blanks=True).values)
            for group in similar_names(categories)[:1]:
                table.note(f"{name!r} has {some(group)}, which count as different categories.")
            if len(categories) > max(_MANY_CATEGORIES, len(table) / 2):
                table.note(
                    f"{name!r} has {len(categories):,} categories in {len(table):,} rows. If it "
                    f"is a name or an id, leave it out with dataset.ignore=[{name}]."
                )
    return schema


def feature_matrix(table: Table, schema: Schema, decimal: Decimal = "auto") -> NDArray[np.float32]:
    """`[rows, F]`. A category that is blank, or not in the schema, gives zeros."""
    if missing := [name for name in schema if name not in table]:
        raise UserError(f"{table.file} lacks {some(missing)}, which the model was trained on.")
    widths = {name: 1 if known is None else len(known) for name, known in schema.items()}
    widest = max(widths, key=widths.__getitem__, default="")
    remedy = f"Its widest column is {widest!r}; dataset.ignore=[{widest}] leaves that out."
    check_features(sum(widths.values()), len(table), table.file, remedy)
    x, start = np.zeros((len(table), sum(widths.values())), np.float32), 0
    for name, known in schema.items():
        if known is None:
            remedy = f"Correct it or, for categories, train with dataset.categorical=[{name}]."
            x[:, start] = read_column(table, name, decimal, remedy)
        else:
            coded = table.coded(name, blanks=True)
            set_one_hot(x, start, coded.within(known))
            if unseen := natural_order(set(coded.values) - set(known)):
                table.note(unseen_note(repr(name), unseen))
        start += widths[name]
    return x


def describe(schema: Schema) -> list[dict[str, Any]]:
    """The schema as plain values whose order survives any storage."""
    return [{"name": name, "categories": known} for name, known in schema.items()]


def schema_of(reader: Mapping[str, Any]) -> Schema:
    return {column["name"]: column["categories"] for column in reader["columns"]}
