"""The tables of `gpcd compare`."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean, stdev

from gpcd.experiments.crowd.answers import RERUN_SHARE, SHARES
from gpcd.experiments.crowd.scores import FEWEST_VOTES, OURS
from gpcd.records.record import Record
from gpcd.reporting.tables.formats import Entry, Sheet


def by_data(results: Sequence[Record]) -> dict[str, list[Record]]:
    ordered = sorted(results, key=lambda result: result["data"])
    return {name: list(own) for name, own in groupby(ordered, lambda result: result["data"])}


def crowd_tables(results: Sequence[Record]) -> list[Sheet]:
    header = ["Data", "Resolver", "Right", "Our lead", "Calibration error", "Correlation", "Test"]
    note = (
        "Means over seeds, ± their deviation; a lead has ± its 95% interval over the graphs. "
        f"Estimated and true accuracy are correlated over workers with {FEWEST_VOTES} votes."
    )
    labels = Sheet("Resolved labels (%)", header, [], [note])
    header = ["Data", "Answers", f"Right at {RERUN_SHARE:.0%}", "Worst change on the unreviewed"]
    answers = Sheet("With an expert's answers (%)", header, [])
    for data, runs in by_data(results).items():
        for name in runs[0]["resolvers"]:
            own = {k: [r["resolvers"][name][k] for r in runs] for k in runs[0]["resolvers"][name]}
            lead = f"{100 * fmean(own['lead']):+.1f} ± {196 * fmean(own['lead_error']):.1f}"
            correlations = [value for value in own["correlation"] if value is not None]
            cells = [
                f"{data} ({len(runs)})" if name == OURS else "",
                name,
                _percent(own["accuracy"]),
                "" if name == OURS else lead,
                _percent(own["calibration_error"]),
                f"{fmean(correlations):.2f}" if correlations else "",
                _percent([run["test_accuracy"] for run in runs]) if name == OURS else "",
            ]
            labels.rows.append([Entry(cell) for cell in cells])
        answers.rows += [[Entry(data), *map(Entry, row)] for row in _answer_rows(runs)]
    return [labels, answers] if answers.rows else [labels]


def _answer_rows(runs: Sequence[Record]) -> list[list[str]]:
    curves = [run["curves"] for run in runs if run["curves"]]
    again = [run["reruns"] for run in runs if run["reruns"]]
    rows = []
    for name in curves[0] if curves else []:
        steps = list(zip(*(curve[name] for curve in curves), strict=True))
        worst = min(fmean(point["unreviewed_change"] for point in step) for step in steps[1:])
        right = [point["accuracy"] for point in steps[SHARES.index(RERUN_SHARE)]]
        rows.append([name, _percent(right), f"{100 * worst:+.1f}"])
    for name in again[0] if again else []:
        change = fmean(run[name]["unreviewed_change"] for run in again)
        right = [run[name]["accuracy"] for run in again]
        rows.append(
            [f"{name}, trained again ({len(again)})", _percent(right), f"{100 * change:+.1f}"]
        )
    return rows


def _percent(values: Sequence[float | None]) -> str:
    known = [100 * value for value in values if value is not None]
    spread = f" ± {stdev(known):.1f}" if len(known) > 1 else ""
    return f"{fmean(known):.1f}{spread}" if known else ""
