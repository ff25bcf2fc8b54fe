"""Tables from labelling tools, brought into the layouts of `layouts`."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.cells import listed
from gpcd.data.files.names import TEXT
from gpcd.data.files.options import column_name
from gpcd.data.files.rows import as_text
from gpcd.data.files.tables import Table

LABEL_STUDIO = ("id", "annotation_id", "created_at", "updated_at", "lead_time", "agreement")
VERDICTS = ("assignmentstatus", "reject", "was_cancelled")
_PRODIGY = {"accept", "reject", "ignore"}


def numbered_by_tool(table: Table, key: str) -> bool:
    """Whether the ids are those of Label Studio's or doccano's database, and not the user's."""
    exported = "annotation_id" in table or ("comments" in table and "text" in table)
    return exported and table.title(key).lower() == "id" and key not in table.options.columns


def unpacked(table: Table) -> Table:
    """With a column for each of Mechanical Turk's answers, and a row for each annotator."""
    if "answer.taskanswers" in table:
        answers = list(map(_task_answers, table.columns["answer.taskanswers"].tolist()))
        titles = {column_name(title): title for answer in answers for title in answer}
        columns = {n: np.array([a.get(t, "") for a in answers], TEXT) for n, t in titles.items()}
        table = table.without(["answer.taskanswers"] if columns else [])
        if (named := table.options.columns.get("label")) in columns:
            columns["label"], titles["label"] = columns.pop(named), titles[named]
        table = replace(table, columns=table.columns | columns, titles=table.titles | titles)
    if "annotator" in table and "label" in table and table.columns["annotator"][:1].size:
        table = _one_row_an_annotator(table)
    return table


def valid_rows(table: Table) -> tuple[Table, NDArray[np.bool_]]:
    """Which rows give a vote. Prodigy's rejection of a file's only label votes for its opposite."""
    cells = {
        name: np.strings.lower(table.columns[name])
        for name in (*VERDICTS, "answer")
        if name in table
    }
    void = {"assignmentstatus": ["rejected"], "was_cancelled": ["true"]}
    rows = {name: np.isin(cells[name], marks) for name, marks in void.items() if name in cells}
    if "reject" in cells and "assignmentid" in table:
        rows["reject"] = cells["reject"] != ""
    if "answer" in cells and "label" in table and {*cells["answer"], ""} - {""} <= _PRODIGY:
        labels, refused = table.columns["label"], cells["answer"] == "reject"
        rows["answer"] = (cells["answer"] == "ignore") | refused
        if len(names := set(labels) - {""}) == 1 and listed(name := min(names)) is None:
            labels, rows["answer"] = (
                np.where(refused, f"not {name}", labels),
                rows["answer"] & ~refused,
            )
        table = replace(table, columns=table.columns | {"label": labels})
    valid = np.ones(len(table), bool)
    for name, chosen in rows.items():
        if chosen.any():
            why = f"{table.title(name)} marks them as rejected or skipped"
            table.note(f"{chosen.sum():,} row(s) give no vote, since {why}.")
        valid &= ~chosen
    return table.without(list(rows)), valid


def _task_answers(cell: str) -> dict[str, str]:
    """A radio group is a mapping to truth values, and a classifier has a `label`."""
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        answers = json.loads(cell)[0].items()
        inner = {
            k: v.get("label", v.get("labels", v)) if isinstance(v, dict) else v for k, v in answers
        }
        return {f"Answer.{name}": as_text(value) for name, value in inner.items()}
    return {}


def _one_row_an_annotator(table: Table) -> Table:
    """A list of annotators stands beside an equally long list of their labels."""

    def entries(cell: str) -> Any:
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(cell), list):
                return list(map(as_text, value))
        found = listed(cell)
        return found if found is not None else cell.split("|") if cell else []

    if all(
        len(entries(cell)) < 2 and cell[:1] != "["
        for cell in table.coded("annotator", blanks=True).values
    ):
        return table
    who, labels = ([*map(entries, table.columns[name].tolist())] for name in ("annotator", "label"))
    for row, (names, votes) in enumerate(zip(who, labels, strict=True)):
        if len(names) != len(votes):
            table.fail(
                row, f"it has {len(names)} annotators and {len(votes)} labels. Give each one."
            )
    table = table.only(np.arange(len(table)).repeat(list(map(len, who))))
    flat = (np.array([one for row in rows for one in row], TEXT) for rows in (who, labels))
    return replace(
        table, columns=table.columns | dict(zip(("annotator", "label"), flat, strict=True))
    )
