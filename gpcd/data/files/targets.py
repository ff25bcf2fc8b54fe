"""Several targets in one table: a column for each, a `target` column, or several true labels."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from gpcd.data.dataset import UNKNOWN
from gpcd.data.files.classes import find_classes
from gpcd.data.files.exports import VERDICTS
from gpcd.data.files.inputs import Input
from gpcd.data.files.labels import read_annotations, votes_table
from gpcd.data.files.layouts import read_answers, unexplained
from gpcd.data.files.names import TEXT
from gpcd.data.files.options import column_name
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, some
from gpcd.errors import UserError
from gpcd.system.limits import MAX_TARGETS
from gpcd.system.spelling import matcher

_SHARED = ("graph", "annotator", "rank", "split", "group", *VERDICTS)


def read_targets(given: Input, ids: list[str], own: Table | None) -> dict[str, dict[str, Any]]:
    """For each target, what `read_annotations` gives.

    Where a target has one unsigned label an item and no truth, those labels also score the model.
    """
    options, table = given.options, votes_table(given, "graph", own)
    if table is None or (options.targets and options.multilabel):
        raise UserError(
            "dataset.targets needs label columns, and dataset.multilabel one column with several "
            "labels in a cell. Set one of them. Beside features, `all` needs a labels.csv."
        )
    focus: Callable[[str, Table], Table] = _of_label if options.multilabel else of_target
    names = _labels(table) if options.multilabel else _targets(table)
    if not 0 < len(names) <= MAX_TARGETS:
        raise UserError(
            f"{table.file} has {len(names):,} targets. The limit is 1 to {MAX_TARGETS}."
        )
    each = (
        replace(given, options=replace(options, classes=["no", "yes"]))
        if options.multilabel
        else given
    )
    found = {}
    for name in names:
        try:
            labels = read_annotations(each, ids, own=own, focus=partial(focus, name))
        except UserError as error:
            error.args = (f"Target {name}: {error}",)
            raise
        votes = labels["candidates"]
        if votes is not None and labels["votes"] is None and (labels["y"] == UNKNOWN).all():
            alone = (votes > 0).sum(1) == 1
            if alone.sum() > 0.9 * votes.any(1).sum():
                labels["y"] = votes.argmax(1).where(alone, UNKNOWN)
        found[name] = labels
    table.serves("target", *(column for column in table.columns if table.title(column) in names))
    return found


def _is_long(table: Table) -> bool:
    return "target" in table and "label" in table


def _targets(table: Table) -> list[str]:
    asked = table.options.targets
    if _is_long(table):
        known = natural_order(table.coded("target").values)
    else:
        columns = [*unexplained(table, "graph"), *(table.columns if asked != "all" else ())]
        known = list(dict.fromkeys(map(table.title, columns)))
    titles = {column_name(title): title for title in known}
    if asked != "all" and (unknown := [name for name in asked if name not in titles]):
        raise UserError(
            f"dataset.targets names {unknown[0]!r}. {table.file} has {some(known, 20)}."
        )
    return known if asked == "all" else [titles[name] for name in asked]


def of_target(name: str, table: Table) -> Table:
    """The table with only this target's labels, as `label`."""
    if _is_long(table):
        own = [column_name(cell) == column_name(name) for cell in table.columns["target"].tolist()]
        cells = np.where(own, table.columns["label"], "")
    else:
        titled = {
            column_name(table.title(column)): cells for column, cells in table.columns.items()
        }
        cells = titled.get(column_name(name), np.full(len(table), "", TEXT))
    table = table.having(*_SHARED)
    return replace(table, columns=table.columns | {"label": cells})


def _labels(table: Table) -> list[str]:
    counts, first = Counter[str](), dict[str, tuple[Table, int]]()
    for row, _, names in read_answers(table, "graph", table.options.classes or ()):
        counts.update(names)
        first |= {name: (table, row) for name in names if name not in first}
    return find_classes(counts, first, table.options.classes)[0]


def _of_label(name: str, table: Table) -> Table:
    """A row for each item and annotator, which says whether they named this label."""
    if _is_long(table):
        return of_target(name, table)
    find, ids = matcher([name]), table.columns["graph"].tolist()
    rows, named = dict[tuple[str, str], int](), defaultdict[tuple[str, str], str](lambda: "no")
    for row, annotator, names in read_answers(table, "graph", table.options.classes or ()):
        rows.setdefault(who := (ids[row], annotator), row)
        if any(map(find, names)):
            named[who] = "yes"
    silent = np.setdiff1d(np.arange(len(table)), list(rows.values())).tolist()  # for their splits
    table = table.having("graph", "split", "group").only(np.array([*rows.values(), *silent], int))
    columns = {"annotator": [who[1] for who in rows], "label": [named[who] for who in rows]}
    filled = {key: np.array(cells + [""] * len(silent), TEXT) for key, cells in columns.items()}
    return replace(table, columns=table.columns | filled)
