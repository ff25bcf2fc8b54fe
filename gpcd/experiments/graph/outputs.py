"""What a graph run writes about each graph."""

from pathlib import Path
from typing import Any

import torch

from gpcd.experiments.resolution import write_resolution
from gpcd.model.pipeline import GraphFit, Prepared
from gpcd.records.record import FORMAT_VERSION, PREDICTIONS, write_ids
from gpcd.system.storage import write_arrays


def write_outputs(folder: Path, data: Prepared, fit: GraphFit, coverage: float) -> dict[str, Any]:
    """Returns what the review adds to the record."""
    dataset, ensemble = data.dataset, fit.model.ensemble
    ids, items = dataset.graph_ids, ensemble.updatable
    write_ids(folder, ids)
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
    named = ids, dataset.class_names, "graph"
    return write_resolution(
        folder, ensemble, logits, coverage, *named, dataset.descriptions, listing=dataset.listing
    )
