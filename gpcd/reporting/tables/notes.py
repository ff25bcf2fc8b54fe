"""The notes under a table: how to read it, and the protocol behind each column."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from gpcd.reporting.tables.cells import LEVEL, MIN_PAIRS, Cell, mismatched
from gpcd.reporting.tables.layout import FEATURES, VERSION, Column, Run, differing, shown

_ALWAYS = ("trainer.epochs", "trainer.lr", "trainer.patience")
_MARKED = ("method", "knowledge", "recipe", "oracle", "encoder.name", "encoder._target_", FEATURES)


def legend(cells: Sequence[Cell], against: str | None) -> list[str]:
    notes = ["Mean ± sample standard deviation (number of seeds). An empty cell was not run."]
    if any(cell.rank for cell in cells):
        notes.append(
            "The best of a column is bold and the second best underlined, among rows with the "
            "same features. Ceilings and oracles do not compete."
        )
    if any(cell.verdict for cell in cells):
        notes.append(
            f"↑ better than, ↓ worse than, ≈ tied with {against or 'the best'}: a two-sided paired "
            f"t-test at the {LEVEL:.0%} level, not corrected for multiple tests, on {MIN_PAIRS} or "
            "more seeds with the same splits and candidates."
        )
    if any(cell.runs and not cell.values for cell in cells):
        notes.append(
            "n/a: the runs have no such figure. Without true labels, use split=val "
            "metric=vote_share."
        )
    return notes


def seed_list(seeds: Iterable[int]) -> str:
    """As in `0 to 4, 7`."""
    parts = []
    for _, group in itertools.groupby(enumerate(sorted(set(seeds))), lambda at: at[1] - at[0]):
        stretch = [str(seed) for _, seed in group]
        parts += [f"{stretch[0]} to {stretch[-1]}"] if len(stretch) > 2 else stretch
    return ", ".join(parts)


def column_notes(column: Column, cells: Sequence[Cell]) -> list[str]:
    """The data, seeds and budget of a column, and the rows that depart from them."""
    runs = [run for cell in cells for run in cell.runs.values()]
    if not runs:
        return []
    sizes = sorted({run.result["data"].get("graphs", 0) for run in runs})
    size = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]]))) if sizes[0] else ""
    features = {r.settings[FEATURES] for r in runs if not r.row.features} - {None}
    criteria = sorted({run.result["selection"]["criterion"] for run in runs} - {"last"})
    parts = [
        f"{size} {' or '.join(sorted({run.settings[VERSION] for run in runs}))}".strip(),
        *[f"{kind} features" for kind in features],
        f"seeds {seed_list(run.seed for run in runs)}",
        f"epoch selected by validation {' or '.join(criteria)}" if criteria else "last epoch kept",
    ]
    unmarked = [k for k in differing(runs) if not {k, k.partition(".")[0]} & {*_MARKED, VERSION}]
    parts += filter(None, (_setting(key, runs) for key in dict.fromkeys([*_ALWAYS, *unmarked])))
    notes = [f"{column.title}: {'; '.join(parts)}."]
    for cell in cells:
        notes += [_choice(column, cell, key) for key in cell.chosen if cell.runs]
        if cell.reference and (seeds := mismatched(cell, cell.reference)):
            notes.append(
                f"{column.title}: {cell.row.label} and {cell.reference.row.label} had different "
                f"splits or candidates for seeds {seed_list(seeds)}, which are not tested as pairs."
            )
    return notes


def _setting(key: str, runs: Sequence[Run]) -> str | None:
    """As in `epochs 25, but 50 for cc`. Rows that show the setting themselves are left out."""
    rows: dict[str, dict[str, None]] = {}
    for run in runs:
        if key in run.settings and key not in dict(run.row.settings):
            rows.setdefault(shown(run.settings[key]), {})[run.row.label] = None
    values = sorted(rows, key=lambda value: -len(rows[value]))
    if not values or values == ["null"] or (len(values) == 1 and key not in _ALWAYS):
        return None
    others = [f"{value} for {' and '.join(rows[value])}" for value in values[1:]]
    exceptions = f" ({'; '.join(others)})" if others else ""
    return f"{key.removeprefix('trainer.')} {values[0]}{exceptions}"


def _choice(column: Column, cell: Cell, key: str) -> str:
    values = ", ".join(shown(run.settings.get(key)) for run in cell.runs.values())
    return (
        f"{column.title}: for {cell.row.label}, seeds {seed_list(cell.runs)} each chose {key} on "
        f"their validation graphs: {values}."
    )


def run_notes(cells: Sequence[Cell]) -> list[str]:
    """The methods' settings that no label shows, and the code that made the runs."""
    runs = [(run, cell) for cell in cells for run in cell.runs.values()]
    unusual: dict[str, dict[str, None]] = {}
    for run, cell in runs:
        hidden = ("method.name", "method._target_", *dict(run.row.settings), *cell.chosen)
        for key in run.result.get("changed", []):
            if key.startswith("method.") and key in run.settings and key not in hidden:
                setting = f"{key.removeprefix('method.')}={shown(run.settings[key])}"
                unusual.setdefault(run.row.method, {})[setting] = None
    notes = []
    if unusual:
        listed = "; ".join(f"{method} has {', '.join(own)}" for method, own in unusual.items())
        notes.append(f"Besides their defaults: {listed}.")
    if made := Counter(made_by(run) for run, _ in runs):
        listed = ", ".join(f"{code} ({count})" for code, count in sorted(made.items()))
        notes.append(f"Runs by commit or release: {listed}.")
    return notes


def made_by(run: Run) -> str:
    versions = run.result.get("versions", {})
    return versions.get("commit") or versions.get("gpcd") or "unknown"
