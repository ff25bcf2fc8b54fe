"""What every run writes and measures about its resolved labels, for graphs and nodes alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from gpcd.data.listing import Listing
from gpcd.ensemble.ensemble import Ensemble
from gpcd.metrics import accuracy, calibration_error
from gpcd.review import audited, label_issues, write_review
from gpcd.system.spreadsheet import label_cells, probability_cells, write_csv


def write_resolution(
    folder: Path,
    ensemble: Ensemble,
    logits: Tensor,
    coverage: float,
    ids: Sequence[str],
    class_names: Sequence[str],
    unit: str,
    descriptions: Sequence[str] | None = None,
    apart: Tensor | None = None,
    listing: Listing | None = None,
) -> dict[str, Any]:
    """Write the resolved labels, the probabilities of `logits`, and the review's files.

    Returns what the review adds to the record.
    """
    items, probabilities = ensemble.updatable, logits.softmax(1)
    rows = listing.distinct() if listing else Listing.of(ids)
    labels = label_cells(class_names, items.resolved)
    rows.write(folder / "resolved_labels.csv", unit, ("label", "confidence"), labels)
    if ensemble.conformal is not None:
        cells = probability_cells(
            class_names, probabilities, ensemble.sets(probabilities, coverage, apart)
        )
        rows.write(folder / "probabilities.csv", unit, (*class_names, "set"), cells)
    given = items.annotations
    issues = label_issues(given, items.resolved, ids, class_names, unit).round(6)
    write_csv(folder / "label_issues.csv", list(issues), issues.itertuples(index=False))
    return write_review(
        folder,
        ids,
        class_names,
        before_answers=ensemble.audited(audited(ids, given.voted, given.answers)),
        order=ensemble.queue(),
        taught=ensemble.correction is not None,
        logits=items.logits,
        candidates=given.candidates,
        answers=given.answers,
        votes=given.votes,
        descriptions=descriptions,
        annotators=ensemble.labels.annotators,
        unit=unit,
    )


def resolution_scores(
    ensemble: Ensemble, y: Tensor, among: Tensor, unit: str
) -> dict[str, Any] | None:
    """The resolved labels beside the majority vote, where `y` is known and was not given."""
    items = ensemble.updatable
    checked = among & (y >= 0) & items.annotations.voted & ~items.annotations.answered
    if not checked.any():
        return None
    votes, truth, resolved = (
        items.annotations.candidates[checked],
        y[checked],
        items.resolved[checked],
    )
    leaders = (votes == votes.amax(1, keepdim=True)).double()
    return {
        f"{unit}s": len(truth),
        "accuracy": accuracy(resolved, truth),
        "confidence": float(resolved.amax(1).mean()),
        "majority_vote": float((leaders.gather(1, truth[:, None])[:, 0] / leaders.sum(1)).mean()),
        "calibration_error": calibration_error(resolved, truth),
    }


def set_scores(
    ensemble: Ensemble, logits: Tensor, y: Tensor, coverage: float, apart: Tensor | None = None
) -> dict[str, float]:
    """How often the prediction sets of `logits` hold `y`, and their mean size; if there are any."""
    if ensemble.conformal is None or not len(y):
        return {}
    sets = ensemble.sets(logits.softmax(1), coverage, apart).double()
    return {"coverage": float(sets.gather(1, y[:, None]).mean()), "size": float(sets.sum(1).mean())}
