"""The table of runs of train.py: methods down, data sets and noise across."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from gpcd.errors import UserError
from gpcd.records.record import Record
from gpcd.records.results import grouped
from gpcd.reporting.papers.gpcd_numbers import COLUMNS, paper_column
from gpcd.reporting.tables.cells import Cell, compare, make_cell
from gpcd.reporting.tables.formats import Entry, Sheet, Style
from gpcd.reporting.tables.layout import VERSION, Column, Placed, Row, as_runs, place, shown
from gpcd.reporting.tables.notes import legend, made_by, protocol_notes, run_notes

Metric = Literal[
    "accuracy", "vote_share", "covering_rate", "candidate_likelihood", "approximated_accuracy"
]
Cells = Mapping[tuple[Row, Column], Cell]
_STYLES: dict[int | None, Style] = {1: "best", 2: "second", None: "plain"}


@dataclass(frozen=True)
class View:
    """What a table shows. configs/table.yaml explains each key."""

    experiment: str | None = None
    split: Literal["test", "val"] = "test"
    metric: Metric = "accuracy"
    rows: list[str] = field(default_factory=list)
    choose: list[str] = field(default_factory=list)
    against: str | None = None
    paper: bool = True


def graph_table(results: Sequence[Record], view: View) -> Sheet:
    """The table of results of kind `graph`."""
    if view.split == "test" and view.metric != "accuracy":
        raise UserError(f"metric={view.metric} is measured on validation graphs. Add split=val.")
    runs, notes = _placed(as_runs(results), view)
    cells = {
        at: make_cell(own, view.split, view.metric, view.choose)
        for at, own in grouped(runs, lambda run: (run.row, run.column)).items()
    }
    rows, columns = _frame(cells, view)
    cells = {(r, c): cells[r, c] for r in rows for c in columns if (r, c) in cells}
    if view.against and not any(view.against in (row.label, row.method) for row in rows):
        known = "; ".join(row.label for row in rows)
        raise UserError(f"against={view.against} is not a row of the table. Its rows: {known}.")
    by_column = {c: [cell for (_, at), cell in cells.items() if at == c] for c in columns}
    for own in by_column.values():
        for features in {cell.row.features for cell in own}:
            compare([cell for cell in own if cell.row.features == features], view.against)
    notes += protocol_notes(by_column)
    every = list(cells.values())
    name = f"{'Test' if view.split == 'test' else 'Validation'} {view.metric.replace('_', ' ')}"
    return Sheet(
        name if view.metric == "candidate_likelihood" else f"{name} (%)",
        ["Method", *(column.title for column in columns)],
        _entries(rows, columns, cells, view),
        legend(every, view.against) + notes + run_notes(every),
        [_data(r, c, cells.get((r, c)) or Cell(r, {}, {}), view) for r in rows for c in columns],
    )


def check_keys(keys: Sequence[str], known: Sequence[str], option: str) -> None:
    for key in keys:
        if key not in known:
            close = difflib.get_close_matches(key, known, n=1)
            hint = f"Did you mean {close[0]}?" if close else "Give a key such as method.power."
            raise UserError(f"{option} names {key}, which no run has. {hint}")


def _placed(runs: list[Placed], view: View) -> tuple[list[Placed], list[str]]:
    """The runs that the view shows, in their rows and columns, and a note on the others."""
    known = sorted({key for run in runs for key in run.settings})
    check_keys(view.rows, known, "rows")
    check_keys(view.choose, known, "choose")
    if view.experiment is None:
        place(runs, view.rows, view.choose)
        return runs, []
    if view.experiment not in ("table1", "table2"):
        raise UserError(
            f"experiment={view.experiment} is not a table of the GPCD paper. Use table1 or table2, "
            "or leave it out to show every run."
        )
    runs = [r for r in runs if (c := paper_column(r.settings)) and c.table == view.experiment]
    place(runs, view.rows, view.choose)
    plain = [
        run
        for run in runs
        if all(key in view.rows or not key.startswith("method.") for key, _ in run.row.settings)
    ]
    note = f"Left out: {len(runs) - len(plain)} runs that vary a method's settings."
    return plain, [note] if len(plain) < len(runs) else []


def _frame(cells: Cells, view: View) -> tuple[list[Row], list[Column]]:
    """The rows and columns with runs. A table of the paper has all of its columns."""
    rows, columns = {row for row, _ in cells}, {column for _, column in cells}
    absent = {c for c in COLUMNS if c.table == view.experiment} - {c.paper for c in columns}
    columns |= {Column(paper.title, paper) for paper in absent}
    if not rows:
        raise UserError(f"No run belongs to {view.experiment}. Leave experiment out to see all.")
    return sorted(rows, key=lambda row: row.place), sorted(columns, key=lambda c: c.place)


def _quotes(view: View) -> bool:
    return view.paper and view.split == "test"


def _printed(row: Row, column: Column, view: View) -> tuple[float, float] | None:
    """The paper's figure, for a row that follows the paper's protocol."""
    plain = not (row.marks or row.features or row.settings)
    return (
        column.paper.figures.get(row.method) if plain and column.paper and _quotes(view) else None
    )


def _entries(rows: list[Row], columns: list[Column], cells: Cells, view: View) -> list[list[Entry]]:
    lines = []
    for row in rows:
        own = [cells.get((row, column)) for column in columns]
        chosen = dict.fromkeys(key for cell in own if cell for key in cell.chosen)
        label = ", ".join([row.label, *(f"{k.removeprefix('method.')} chosen" for k in chosen)])
        lines.append([Entry(label), *(_entry(cell, view) for cell in own)])
        lines += _quoted(f"{row.method} in the paper", [_printed(row, c, view) for c in columns])
    best = [max(c.paper.figures.values()) if c.paper and _quotes(view) else None for c in columns]
    return lines + _quoted("best in the paper", best)


def _quoted(label: str, figures: Sequence[tuple[float, float] | None]) -> list[list[Entry]]:
    texts = [f"{figure[0]:.2f} ± {figure[1]:.2f}" if figure else "" for figure in figures]
    return [[Entry(text, "quoted") for text in (label, *texts)]] if any(figures) else []


def _entry(cell: Cell | None, view: View) -> Entry:
    if cell is None or cell.mean is None:
        return Entry(
            "" if cell is None else "n/a" if cell.runs else "failed" if cell.failed else ""
        )
    digits = 4 if view.metric == "candidate_likelihood" else 2
    spread = "" if cell.std is None else f" ± {cell.std:.{digits}f}"
    failed = f", {cell.failed} failed" if cell.failed else ""
    after = f"({len(cell.values)}{failed}) {cell.verdict}"
    return Entry(f"{cell.mean:.{digits}f}{spread}", _STYLES[cell.rank], after)


def _data(row: Row, column: Column, cell: Cell, view: View) -> dict[str, Any]:
    runs, printed = cell.runs.values(), _printed(row, column, view) or (None, None)

    def stated(key: str) -> str:
        return " ".join(sorted({shown(run.settings.get(key)) for run in runs}))

    return {
        "row": row.label,
        "column": column.title,
        "method": row.method,
        "mean": None if cell.mean is None else round(cell.mean, 6),
        "std": None if cell.std is None else round(cell.std, 6),
        "n": len(cell.values),
        "failed": cell.failed,
        "rank": cell.rank,
        "against": cell.reference and cell.reference.row.label,
        "p": None if cell.p is None else float(f"{cell.p:.6g}"),
        "paper_mean": printed[0],
        "paper_std": printed[1],
        "seeds": " ".join(map(str, cell.values)),
        "epochs": stated("trainer.epochs"),
        "chosen": " ".join(cell.chosen),
        "data": stated(VERSION),
        "commits": " ".join(sorted({made_by(run) for run in runs})),
    }
