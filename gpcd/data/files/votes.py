"""Votes and answers without any graphs."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gpcd.data.files.advice import advised
from gpcd.data.files.columns import Wanted
from gpcd.data.files.inputs import Input
from gpcd.data.files.labels import read_annotations, votes_table
from gpcd.data.files.options import Options
from gpcd.data.files.rows import open_rows
from gpcd.data.files.tables import Table
from gpcd.data.files.targets import of_target
from gpcd.data.reading.categories import natural_order
from gpcd.data.reading.folders import File
from gpcd.system.spelling import missing_marks


class Voted(NamedTuple):
    """The items' `ids`, what `read_annotations` says of them, and the record of the reading."""

    ids: list[str]
    labels: dict[str, Any]
    given: Input
    unit: str
    noun: str
    descriptions: list[str] | None


def read_votes(
    tables: Mapping[str, File],
    options: Options,
    ids: list[str] | None = None,
    order: Callable[[list[str]], list[str]] = list,
    unit: str | None = None,
    target: str | None = None,
) -> Voted:
    """Read the `tables` named `labels`, `reviewed` or `truth`.

    Args:
        ids: Of all items. By default those that the votes name.
        order: Sorts the classes, unless the options list them.
        unit: `graph` or `node`. By default the first table's header says which.
        target: The one to read, of tables that have a `target` column.
    """
    first = next(iter(tables.values()))
    if unit is None:
        with open_rows(first, (wanted := Wanted(["graph|node"], [], options)).score) as rows:
            header = [name.strip().lower() for name in rows.header]
            nodes = "node" in wanted.roles(header, guess=False) and "graph" not in header
        unit = "node" if nodes else "graph"

    def focus(table: Table) -> Table:
        return of_target(target, table) if target and "target" in table else table

    def read(options: Options) -> Voted:
        given = Input(
            first.path, "votes", File(first.path, ""), [], options, named=dict(tables), order=order
        )

        def labels() -> tuple[list[str], dict[str, Any]]:
            table = votes_table(given, unit, None) if ids is None else None
            if table is not None:
                _reject_missing_ids(table, unit)
            known = natural_order(table.coded(unit).values) if table is not None else ids or []
            return known, read_annotations(given, known, unit, focus=focus if target else None)

        known, found = given.gather(labels)
        table = votes_table(given, unit, None)
        names = (options.columns.get("description"), "smiles", "text", "sentence", "description")
        name = next((name for name in names if table is not None and name in table.columns), None)
        if table is None or name is None:
            return Voted(known, found, given, unit, "item", None)
        told = dict(zip(table.columns[unit].tolist(), table.columns[name].tolist(), strict=True))
        noun = "molecule" if name == "smiles" else "item"
        return Voted(known, found, given, unit, noun, [told.get(item, "") for item in known])

    return advised(read, options)


def _reject_missing_ids(table: Table, unit: str) -> None:
    """With no list of items to check against, the votes on `#N/A` would make an item of it."""
    ids = table.coded(unit)
    marks = list(missing_marks(ids.values)[0])
    table.reject(
        ids.within(marks) >= 0,
        lambda row: f"its {unit} is {ids.at(row)!r}, which names no item.",
        "Fill in the id.",
    )
