"""What a graph run writes about each graph."""

from pathlib import Path
from typing import Any

import torch

from gpcd.experiments.resolution import write_run
from gpcd.model.pipeline import GraphFit, Prepared
from gpcd.records.record import FORMAT_VERSION, PREDICTIONS
from gpcd.system.storage import write_arrays


def write_outputs(folder: Path, data: Prepared, fit: GraphFit, coverage: float) -> dict[str, Any]:
    """Returns what the review adds to the record."""
    dataset, ensemble = data.dataset, fit.model.ensemble
    items = ensemble.updatable
    arrays = {
        "format_version": torch.tensor(FORMAT_VERSION),
        "logits": fit.fit.logits,
        "resolving_logits": items.logits,
        "resolved": items.resolved,
        "candidates": data.candidates,
        "y": dataset.y,
        "splits": data.splits,
    }
    write_arrays(folder / PREDICTIONS, {name: value.numpy() for name, value in arrays.items()})
    logits = fit.fit.logits if fit.model.committee == "none" else items.logits
    return write_run(folder, ensemble, dataset, logits, coverage)
