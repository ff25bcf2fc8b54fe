"""The notes under a table: how to read it, and the protocol behind each column."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter

from gpcd.records.results import grouped
from gpcd.reporting.papers.published import PUBLISHED
from gpcd.reporting.tables.cells import LEVEL, MIN_PAIRS, Cell, mismatched
from gpcd.reporting.tables.layout import (
    FEATURES,
    TRIALS,
    VERSION,
    Column,
    Placed,
    Repeat,
    differing,
    notes_on_methods,
    shown,
)
from gpcd.reporting.tables.metrics import WITHOUT_CLEAN_LABELS
from gpcd.settings.groups import SOURCE

_ALWAYS = ("trainer.epochs", "trainer.lr", "trainer.patience")
_MARKED = (
    "method",
    "knowledge",
    "recipe",
    "oracle",
    "committee",
    "tuned",
    "encoder.name",
    "encoder._target_",
    FEATURES,
)

_NO_SETTINGS = ("method.name", "method._target_", f"method.{SOURCE}")


def legend(cells: Sequence[Cell], against: str | None) -> list[str]:
    folded = any(repeat.fold >= 0 for cell in cells for repeat in cell.runs)
    count = "runs, over seeds and folds" if folded else "seeds"
    notes = [f"Mean ± sample standard deviation (number of {count}). An empty cell was not run."]
    if any(cell.departs for cell in cells):
        notes.append("† Not on equal terms with most of its column, as noted below.")
    if any("reconstruction" in notes_on_methods().get(cell.row.method, "") for cell in cells):
        notes.append("A reconstruction has details that we guessed; its authors' code may differ.")
    if any(cell.rank for cell in cells):
        notes.append(
            "The best of a column is bold and the second best underlined, among rows with the "
            "same features. Ceilings and oracles do not compete."
        )
    if any(cell.verdict for cell in cells):
        notes.append(
            f"↑ better than, ↓ worse than, ≈ tied with {against or 'the best'}: a two-sided paired "
            f"t-test at the {LEVEL:.0%} level, with Holm's correction within the column, on "
            f"{MIN_PAIRS} or more pairs of runs with the same splits and candidates."
            + " Folds share training graphs, which makes the test optimistic."
            * folded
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


def _repeats(repeats: Collection[Repeat]) -> str:
    folds = seed_list(repeat.fold for repeat in repeats if repeat.fold >= 0)
    return f"seeds {seed_list(repeat.seed for repeat in repeats)}" + (
        f" with folds {folds}" if folds else ""
    )


def protocol_notes(columns: Mapping[Column, Sequence[Cell]], split: str) -> list[str]:
    """Each column's data, seeds and budget, and the rows that depart from them.

    What several columns all share is said once.
    """
    parts = {
        column: _protocol(cells, split)
        for column, cells in columns.items()
        if any(cell.runs for cell in cells)
    }
    first, *others = list(parts.values()) or [[]]
    shared = [part for part in first if others and all(part in own for own in others)]
    notes = [f"Every column: {'; '.join(shared)}."] if shared else []
    for column, own in parts.items():
        if rest := [part for part in own if part not in shared]:
            notes.append(f"{column.title}: {'; '.join(rest)}.")
        if column.paper and column.paper.leak:
            notes.append(f"{column.title}: the paper's split leaks. {column.paper.leak}")
        notes += _choices(column, columns[column]) + _unpaired(column, columns[column])
    return notes + _departures(columns)


def _departures(columns: Mapping[Column, Sequence[Cell]]) -> list[str]:
    """In what the rows marked with † differ. The cells show where."""
    marked = [cell for cells in columns.values() for cell in cells if cell.departs]
    return [
        f"† in {aspects}: {'; '.join(dict.fromkeys(cell.row.label for cell in cells))}."
        for aspects, cells in grouped(marked, lambda cell: ", ".join(cell.departs)).items()
    ]


def _protocol(cells: Sequence[Cell], split: str) -> list[str]:
    runs = [run for cell in cells for run in cell.runs.values()]
    sizes = sorted({run.result["data"].get("graphs", 0) for run in runs})
    size = " to ".join(map(str, dict.fromkeys([sizes[0], sizes[-1]]))) if sizes[0] else ""
    features = {r.settings[FEATURES] for r in runs if not r.row.features} - {None}
    unmarked = [k for k in differing(runs) if not {k, k.partition(".")[0]} & {*_MARKED, VERSION}]

    def unchosen(key: str) -> list[Placed]:
        return [run for cell in cells if key not in cell.chosen for run in cell.runs.values()]

    return [
        f"{size} {' or '.join(sorted({run.settings[VERSION] for run in runs}))}".strip(),
        *[f"{kind} features" for kind in features],
        _repeats([run.repeat for run in runs]),
        _epoch(runs, split),
        *filter(None, (_setting(k, unchosen(k)) for k in dict.fromkeys([*_ALWAYS, *unmarked]))),
        *_tuning(runs),
    ]


def _epoch(runs: Sequence[Placed], split: str) -> str:
    criteria = " or ".join(sorted({r.result["selection"]["criterion"] for r in runs} - {"last"}))
    if split not in WITHOUT_CLEAN_LABELS:
        return f"epoch selected by validation {criteria}" if criteria else "last epoch kept"
    rule = "last epoch" if split == "final" else "epoch chosen by validation vote_share"
    stopped = criteria and any(run.settings.get("trainer.patience") for run in runs)
    return f"{rule}, after early stopping on validation {criteria}" if stopped else rule


def _tuning(runs: Sequence[Placed]) -> list[str]:
    tuned = [run for run in runs if TRIALS in run.settings]
    trials = " or ".join(map(str, sorted({run.settings[TRIALS] for run in tuned})))
    borrowed = sum(not run.result["config"]["tuned"]["own_split"] for run in tuned)
    leak = f", for {borrowed} runs on another split, which has some of their test graphs"
    return [f"tuned in {trials} trials{leak * bool(borrowed)}"] if tuned else []


def _unpaired(column: Column, cells: Sequence[Cell]) -> list[str]:
    return [
        f"{column.title}: {cell.row.label} and {cell.reference.row.label} had different "
        f"splits or candidates for {_repeats(seeds)}, which are not tested as pairs."
        for cell in cells
        if cell.reference and (seeds := mismatched(cell, cell.reference))
    ]


def _setting(key: str, runs: Sequence[Placed]) -> str | None:
    """As in `epochs 25 (50 for cc)`. Rows that show the setting themselves are left out."""
    runs = [run for run in runs if key in run.settings and key not in dict(run.row.settings)]
    by_value = grouped(runs, lambda run: shown(run.settings[key]))
    if not runs or list(by_value) == ["null"] or (len(by_value) == 1 and key not in _ALWAYS):
        return None
    by_recipe = all(key not in differing(own) for own in grouped(runs, _recipe).values())
    holder = _recipe if by_recipe else attrgetter("row.label")
    holders = {value: list(dict.fromkeys(map(holder, own))) for value, own in by_value.items()}
    common, *others = sorted(
        holders, key=lambda value: ("recipe standard" not in holders[value], -len(holders[value]))
    )
    exceptions = "; ".join(f"{value} for {' and '.join(holders[value])}" for value in others)
    return f"{key.removeprefix('trainer.')} {common}" + (f" ({exceptions})" if others else "")


def _recipe(run: Placed) -> str:
    return f"recipe {run.settings.get('recipe', 'standard')}"


def _choices(column: Column, cells: Sequence[Cell]) -> list[str]:
    taken: dict[tuple[str, str], list[str]] = {}
    for cell in cells:
        for key in cell.chosen if cell.runs else ():
            values = ", ".join(shown(run.settings.get(key)) for run in cell.runs.values())
            taken.setdefault((_repeats(cell.runs), key), []).append(f"{values} ({cell.row.label})")
    return [
        f"{column.title}: {repeats} each chose {key} on their validation graphs: {'; '.join(rows)}."
        for (repeats, key), rows in taken.items()
    ]


def run_notes(cells: Sequence[Cell]) -> list[str]:
    """The methods' settings that no label shows, and the code that made the runs."""
    runs = [(run, cell) for cell in cells for run in cell.runs.values()]
    unusual: dict[str, dict[str, None]] = {}
    for run, cell in runs:
        hidden = (*_NO_SETTINGS, *dict(run.row.settings), *cell.chosen)
        for key in run.result.get("changed", []):
            if key.startswith("method.") and key in run.settings and key not in hidden:
                setting = f"{key.removeprefix('method.')}={shown(run.settings[key])}"
                unusual.setdefault(run.row.method, {})[setting] = None
    notes = []
    if unusual:
        listed = "; ".join(f"{method} has {', '.join(own)}" for method, own in unusual.items())
        notes.append(f"Besides their defaults: {listed}.")
    shipped = dict.fromkeys(cell.row.method for run, cell in runs if PUBLISHED in run.result)
    if shipped and not all(PUBLISHED in run.result for run, _ in runs):
        notes.append(
            f"From the runs that ship with gpcd, where you have none: {', '.join(shipped)}."
        )
    if made := Counter(made_by(run) for run, _ in runs):
        listed = ", ".join(f"{code} ({count})" for code, count in sorted(made.items()))
        notes.append(f"Runs by commit or release: {listed}.")
    return notes


def made_by(run: Placed) -> str:
    versions = run.result.get("versions", {})
    return versions.get("commit") or versions.get("gpcd") or "unknown"
