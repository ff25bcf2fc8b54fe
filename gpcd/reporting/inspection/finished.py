"""Reading finished runs again: their records, their arrays, and the data that they saw."""

import typing
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.data.nodes import NodeDataset
from gpcd.errors import UserError
from gpcd.experiments.files import FINGERPRINTS, as_read
from gpcd.experiments.graph.data import RunData, load_dataset
from gpcd.model.stored import Model
from gpcd.records.record import RESULT, Record, folders_under, read_predictions, read_record
from gpcd.records.results import read_results
from gpcd.settings.groups import Config, build, target_of

Arrays = dict[str, np.ndarray]
_NEEDED = {
    "graph": ("identity", "history", "audit", "report", "test_classes", "machine", "versions"),
    "node": ("identity", "test_nodes", "assessment", "machine", "versions"),
}
_PROBES, _TOLERANCE = 32, 0.005


def finished_runs(paths: Sequence[str | Path]) -> list[Record]:
    """The record of every finished run in these folders, at any depth, with its `folder` added."""
    roots = [Path(path).expanduser() for path in paths]
    if strays := [root for root in roots if not root.is_dir()]:
        raise UserError(f"{strays[0]} is not a folder. Give the folder that holds the runs.")
    read_results(roots)  # refuses damaged records, and copies of a run that disagree
    records = [
        _complete(record | {"folder": folder})
        for folder, files in folders_under(*roots)
        if RESULT in files and (record := read_record(folder)).get("kind") in _NEEDED
    ]
    if not records:
        raise UserError(f"No run in {', '.join(map(str, roots))} has finished. Finish one first.")
    return records


def _complete(record: Record) -> Record:
    if missing := [key for key in _NEEDED[record["kind"]] if key not in record]:
        raise UserError(f"{record['folder'] / RESULT} has no {missing[0]}. Train it again.")
    return record


@dataclass(frozen=True)
class Revisited:
    """A graph run's model, with the very data that it was trained and tested on."""

    model: Model
    data: RunData
    logits: Tensor

    def members(self, split: int) -> Tensor:
        return (self.data.splits == split).nonzero().flatten()


def revisit(record: Record, device: str, path: str | None = None) -> Revisited:
    """Load a run's model and data. Nothing is trained; splits and candidates are as stored.

    Args:
        path: Where the run's `dataset.path` is now.

    Raises:
        UserError: If the model or the data is gone, or the data has changed.
    """
    folder = record["folder"]
    model = Model.load(folder, device)
    stored = {k: torch.from_numpy(v) for k, v in read_predictions(folder).items()}
    dataset = load_dataset(_trusted(record, path, GraphDataset), device)
    graphs = model.features.apply(dataset.graphs)
    data = RunData(dataset, model.features, graphs, stored["splits"], stored["candidates"])
    if data.describe()["digest"] != record["data"]["digest"]:
        raise _changed(record)
    # The digest leaves node features out. Changed ones show in the predictions.
    probes = torch.linspace(0, len(graphs) - 1, _PROBES).long().unique()
    now = model.ready_logits(graphs.select(probes)).softmax(1)
    if (now - stored["logits"][probes].softmax(1)).abs().amax(1).mean() > _TOLERANCE:
        raise _changed(record)
    return Revisited(model, data, stored["logits"])


def revisit_nodes(record: Record, path: str | None = None) -> NodeDataset:
    """A node run's graph as its source has it, without added or repaired edges."""
    return build(_trusted(record, path, NodeDataset)["dataset"], device=torch.device("cpu"))


def _trusted(record: Record, path: str | None, kind: type) -> Config:
    """The run's config, with its files where they are now, if they are unchanged.

    A run's folder may come from anyone, so its record can call nothing but a loader of `kind`.
    """
    config = as_read(record["config"])
    own = config["dataset"].get("path")
    if own is None and path is not None:
        raise UserError(f"This run read no files of yours. Leave input={path} out.")
    if own is not None and not Path(path or own).expanduser().exists():
        raise UserError(f"The run's data is not at {path or own}.")
    group = config["dataset"] | ({"path": path} if path else {})
    try:
        returned = typing.get_type_hints(target_of(group)).get("return")
    except (NameError, TypeError):
        returned = None
    if returned is not kind:
        raise UserError(
            f"{group['_target_']} is not annotated with `-> {kind.__name__}`, so it is not called "
            "to load the run's data. Add the annotation."
        )
    for key, fingerprint in FINGERPRINTS.items():
        if key in record["identity"] and fingerprint(group) != record["identity"][key]:
            raise _changed(record)
    return config | {"dataset": group}


def _changed(record: Record) -> UserError:
    return UserError(f"The data has changed since the run in {record['folder']} was trained.")
