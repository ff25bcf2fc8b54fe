"""The files and the lines that a round leaves for a project's lead and for an expert."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pandas import DataFrame

from gpcd.review.measures import with_interval
from gpcd.review.round import Round
from gpcd.review.worksheet import WORKSHEET, worksheet
from gpcd.system.spreadsheet import write_csv
from gpcd.system.storage import write_json

QUEUE, SHEET, AUDIT = "review_queue.csv", "review_sheet.csv", "audit_sample.csv"
ANNOTATORS, ISSUES = "annotators.csv", "label_issues.csv"
STATUS, CHANGES = "item_status.csv", "changes.csv"
_NAMED = 5  # annotators in the summary


def write_review(folder: Path, state: Round, keys: Sequence[str] = ()) -> dict[str, Any]:
    """Write the round's tables and its worksheet. Returns its figures.

    The sheet and the sample have an empty `label` column, to be filled in. The sample shows
    neither votes nor our label, which would sway the answers that are to measure them.
    """
    unit, queue = state.unit, state.queue
    asked = [unit, "label", *["description"] * (state.descriptions is not None)]
    opinion = ["likeliest", "confidence", "runner_up", "runner_up_confidence"]
    short = [unit, "label", "confidence", "runner_up", "candidates", "predicted"]
    tables: dict[str, DataFrame | None] = {
        QUEUE: queue.assign(label=queue["likeliest"])[short],
        SHEET: queue.assign(label="")[[*asked, "votes", *opinion, "gain"]],
        AUDIT: state.named(state.sample).assign(label="")[asked],
        ANNOTATORS: state.people,
        ISSUES: state.issues,
        STATUS: state.status,
        CHANGES: state.changes if state.earlier else None,
    }
    for name, table in tables.items():
        if table is not None:
            cells = table.astype(object).where(table.notna(), "")
            write_csv(folder / name, list(table), cells.itertuples(index=False))
    write_json(folder / WORKSHEET, worksheet(state, keys))
    return state.figures


def review_summary(figures: dict[str, Any]) -> list[str]:
    """Lines for the terminal. A record from release 0.2.0 lacks some figures."""
    lines = []
    if since := figures.get("since"):
        lines.append(
            f"Since the last round: {since['votes']:+,} votes, {since['answers']:+,} answers, and "
            f"{since['labels']:,} labels changed"
        )
    if status := figures.get("status"):
        lines.append(
            f"{status['settled'] + status['answered']:,} labels are settled, "
            f"{status['needs_vote']:,} need another vote, and {status['no_votes']:,} have none"
        )
    if figures.get("alpha") is not None:
        lines.append(f"Krippendorff's alpha is {figures['alpha']:.2f}")
    if annotators := figures["annotators"]:
        flagged = [f"{name} ({flag})" for name, flag in annotators["flagged"].items()]
        count = f"{len(flagged)} of {annotators['annotators']} annotators are flagged"
        lines.append(count + f": {_few(flagged)}" * bool(flagged))
        if copies := [
            f"{name} like {other}" for name, other in annotators.get("copies", {}).items()
        ]:
            lines.append(f"{len(copies)} vote like a copy of another: {_few(copies)}")
    if figures["answers"]:
        lines.append(f"{figures['answers']} answers corrected {figures['corrected']} labels")
    if audit := figures["audit"]:
        lines.append(
            f"By {audit['sample']} random answers, {audit['accuracy']:.1%} of the resolved labels "
            f"are right (95% interval {audit['low']:.1%} to {audit['high']:.1%})"
        )
    return lines


def resolution_summary(found: dict[str, Any] | None) -> list[str]:
    """The line on the resolved labels that have a true label, if any do."""
    if not found:
        return []
    count = found.get("graphs") or found["nodes"]
    return [
        f"Of {count:,} resolved labels with a true label, "
        f"{with_interval(found['accuracy'], count)} are right; a majority vote gets "
        f"{found['majority_vote']:.1%}"
    ]


def _few(names: list[str]) -> str:
    return ", ".join(names[:_NAMED] + ["..."] * (len(names) > _NAMED))
