"""Which cells of a column were not given what the others were."""

from collections import Counter
from collections.abc import Hashable, Sequence

from gpcd.records.results import canonical
from gpcd.reporting.tables.cells import Cell, mismatched

_ASPECTS = {
    "recipe": ("recipe", "readout", "trainer.average", "trainer.selection"),
    "encoder": ("encoder.name", "encoder.widths"),
    "committee": ("committee.name",),
    "knowledge": ("knowledge.prior", "knowledge.true_labels", "knowledge.noise_matrix"),
    "budget": ("trainer.epochs", "trainer.patience", "tuned.trials"),
}


def mark_departures(cells: Sequence[Cell]) -> None:
    """Set `departs` and `missing`, against what most of these cells have; on a tie, the first.

    Ceilings and oracles say in their label that they are no rivals, and are not marked.
    """
    rivals = [cell for cell in cells if cell.values and not cell.row.privileged]
    if not rivals:
        return
    profiles = [_profile(cell) for cell in rivals]
    usual = {key: Counter(own[key] for own in profiles).most_common(1)[0][0] for key in profiles[0]}
    typical = min(rivals, key=lambda cell: sum(bool(mismatched(cell, other)) for other in rivals))
    repeats = next(
        c for c, own in zip(rivals, profiles, strict=True) if own["seeds"] == usual["seeds"]
    ).values
    for cell, profile in zip(rivals, profiles, strict=True):
        cell.departs = [aspect for aspect in usual if profile[aspect] != usual[aspect]]
        cell.departs += ["data"] if mismatched(cell, typical) else []
        cell.missing |= repeats.keys() - cell.runs.keys() - cell.failed


def _profile(cell: Cell) -> dict[str, Hashable]:
    settings = next(iter(cell.runs.values())).settings
    profile: dict[str, Hashable] = {
        aspect: canonical([settings.get(key) for key in keys]) for aspect, keys in _ASPECTS.items()
    }
    profile["budget"] = profile["budget"], cell.options
    return profile | {"seeds": frozenset(cell.values)}
