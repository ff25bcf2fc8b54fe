"""What every run writes and measures about its resolved labels, for graphs and nodes alike."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.data.listing import Listing
from gpcd.data.nodes import NodeDataset
from gpcd.ensemble.ensemble import Ensemble
from gpcd.metrics import accuracy, calibration_error
from gpcd.records.record import write_ids
from gpcd.review import Round, audited, write_review
from gpcd.system.spreadsheet import label_cells, probability_cells

NOUNS = {"smiles": "molecule", "sentences": "sentence", "graphs": "row"}  # by a reader's kind


def round_of(
    ensemble: Ensemble, ids: Sequence[str], class_names: Sequence[str], **more: Any
) -> Round:
    """The state of the ensemble's items. `more` are further fields of `Round`."""
    items = ensemble.updatable
    given, unaided = items.annotations, None
    if (drawn := audited(ids, given.voted, given.answers)).any():
        unaided = ensemble.update(given.answered_among(~given.answered)).updatable.before_answers
    return Round(
        ids,
        class_names,
        given,
        ensemble.audited(drawn),
        items.logits if items.logits.any() else None,
        ensemble.queue(),
        unaided,
        taught=ensemble.correction is not None,
        annotators=ensemble.labels.annotators,
        **more,
    )


def write_resolution(
    folder: Path, state: Round, listing: Listing | None, keys: Sequence[str] = ()
) -> dict[str, Any]:
    """Write the resolved labels and the review's files. Returns what they add to the record."""
    labels = label_cells(state.class_names, state.resolved)
    rows = listing.distinct() if listing else Listing.of(state.ids)
    rows.write(folder / "resolved_labels.csv", state.unit, ("label", "confidence"), labels)
    return write_review(folder, state, keys)


def write_run(
    folder: Path,
    ensemble: Ensemble,
    dataset: GraphDataset | NodeDataset,
    logits: Tensor,
    coverage: float,
    apart: Tensor | None = None,
) -> dict[str, Any]:
    """`write_resolution`, the probabilities of `logits`, and what later rounds need."""
    names, reviewed, graphs = (
        dataset.class_names,
        dataset.reviewed,
        isinstance(dataset, GraphDataset),
    )
    ids = dataset.graph_ids if isinstance(dataset, GraphDataset) else dataset.node_ids
    rows = dataset.listing.distinct() if dataset.listing else Listing.of(ids)
    about = {
        "unit": "graph" if graphs else "node",
        "noun": NOUNS.get((dataset.reader or {}).get("kind", "")) if graphs else None,
        "descriptions": getattr(dataset, "descriptions", None),
    }
    order = [rows.ids, rows.items.tolist()] if dataset.listing else None
    write_ids(folder, ids, rows=order, cwd=str(Path.cwd()), **about)
    if ensemble.conformal is not None:
        probabilities = logits.softmax(1)
        cells = probability_cells(
            names, probabilities, ensemble.sets(probabilities, coverage, apart)
        )
        rows.write(folder / "probabilities.csv", str(about["unit"]), (*names, "set"), cells)
    reviewed = torch.full((len(ids),), -1) if reviewed is None else reviewed
    return write_resolution(
        folder, round_of(ensemble, ids, names, reviewed=reviewed, **about), rows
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
