"""What a graph run writes about each graph."""

from pathlib import Path
from typing import Any

import torch

from gpcd.model.pipeline import Learned
from gpcd.model.problem import Prepared
from gpcd.records.record import FORMAT_VERSION, PREDICTIONS, write_ids
from gpcd.review import write_review
from gpcd.system.spreadsheet import write_labels, write_probabilities
from gpcd.system.storage import write_arrays


def write_outputs(
    folder: Path, data: Prepared, learned: Learned, coverage: float
) -> dict[str, Any]:
    """Returns what the review adds to the record."""
    dataset, model, resolved = data.dataset, learned.model, learned.resolved
    ids, names, unseen = dataset.graph_ids, dataset.class_names, learned.resolving_logits
    write_ids(folder, ids)
    write_labels(folder / "resolved_labels.csv", ids, names, resolved)
    predicted = (learned.logits if model.committee is None else unseen).softmax(1)
    if model.conformal is not None:
        sets = model.sets(predicted, coverage)
        write_probabilities(folder / "probabilities.csv", ids, names, predicted, sets)
    arrays = {
        "format_version": torch.tensor(FORMAT_VERSION),
        "logits": learned.logits,
        "resolving_logits": unseen,
        "resolved": resolved,
        "candidates": data.candidates,
        "y": dataset.y,
        "splits": data.splits,
    }
    write_arrays(folder / PREDICTIONS, {name: value.numpy() for name, value in arrays.items()})
    return write_review(
        folder,
        ids,
        names,
        unaided=learned.unaided,
        logits=unseen,
        candidates=data.candidates,
        answers=learned.answers,
        votes=data.votes,
        descriptions=dataset.descriptions,
        annotators=model.annotators,
    )
