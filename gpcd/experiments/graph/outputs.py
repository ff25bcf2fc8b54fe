"""What a graph run writes about each graph."""

from pathlib import Path

import torch
from torch import Tensor

from gpcd.experiments.graph.data import RunData
from gpcd.model.pipeline import Learned
from gpcd.records.record import FORMAT_VERSION, PREDICTIONS, write_ids
from gpcd.system.spreadsheet import write_csv, write_labels
from gpcd.system.storage import write_arrays

_QUEUE_SHARE, _QUEUE_LEAST = 0.1, 20


def write_outputs(folder: Path, data: RunData, learned: Learned) -> None:
    dataset, unseen, resolved = data.dataset, learned.resolving_logits, learned.resolved
    write_ids(folder, dataset.graph_ids)
    write_labels(folder / "resolved_labels.csv", dataset.graph_ids, dataset.class_names, resolved)
    _write_queue(folder / "review_queue.csv", data, unseen, resolved)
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


def _write_queue(path: Path, data: RunData, logits: Tensor, resolved: Tensor) -> None:
    """The tenth of the graphs whose resolved label is least certain, least certain first."""
    ids, names = data.dataset.graph_ids, data.dataset.class_names
    confidence, ranked = resolved.topk(2, 1)
    length = max(_QUEUE_LEAST, round(_QUEUE_SHARE * len(ids)))
    rows = []
    for graph in confidence[:, 0].argsort(stable=True)[:length].tolist():
        votes = zip(names, data.candidates[graph].tolist(), strict=True)
        candidates = "|".join(name if n == 1 else f"{name} ({n:g})" for name, n in votes if n)
        (label, second), own = ranked[graph].tolist(), int(logits[graph].argmax())
        sure = round(float(confidence[graph, 0]), 4)
        rows.append((ids[graph], names[label], sure, names[second], candidates, names[own]))
    write_csv(path, ("graph", "label", "confidence", "runner_up", "candidates", "predicted"), rows)
