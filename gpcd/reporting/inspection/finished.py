"""Reading finished runs again: their records, their arrays, and the data that they saw."""

import typing
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from gpcd.data import read_new_graphs
from gpcd.data.dataset import GraphDataset
from gpcd.data.duplicates import copies
from gpcd.data.files.fingerprint import fingerprint
from gpcd.data.files.nodes import read_new_nodes
from gpcd.data.nodes import NodeDataset
from gpcd.data.text.embedder import embedding_on
from gpcd.errors import UserError
from gpcd.experiments.graph.data import RunData, load_dataset
from gpcd.migrations import loader_settings
from gpcd.model.nodes import read_node_model
from gpcd.model.stored import Model
from gpcd.records.identity import FILES
from gpcd.records.record import IDS, RESULT, Record, folders_under, read_predictions, read_record
from gpcd.records.results import read_results
from gpcd.settings.groups import Config, build, target_of
from gpcd.system.storage import read_json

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
    config = _trusted(record, path, GraphDataset)
    if _read_otherwise(config) or _edited(record, config):
        dataset = _as_predicted(record, config, model, stored, device)
    else:
        dataset = load_dataset(config, device)
    graphs = model.features.apply(dataset.graphs)
    data = RunData(dataset, model.features, graphs, stored["splits"], stored["candidates"])
    if data.describe()["digest"] != record["data"]["digest"]:
        raise _changed(record)
    # The digest leaves node features out. Changed ones show in the predictions.
    probes = torch.linspace(0, len(graphs) - 1, _PROBES).long().unique()
    now = model.ensemble.logits(graphs.select(probes)).softmax(1)
    if (now - stored["logits"][probes].softmax(1)).abs().amax(1).mean() > _TOLERANCE:
        raise _changed(record)
    return Revisited(model, data, stored["logits"])


def revisit_nodes(record: Record, path: str | None = None) -> NodeDataset:
    """A node run's graph as its source has it, without added edges."""
    config = _trusted(record, path, NodeDataset)
    if not (_read_otherwise(config) or _edited(record, config)):
        return build(config["dataset"], device=torch.device("cpu"))
    about = read_node_model(record["folder"])["about"]
    with warnings.catch_warnings(action="ignore"):
        dataset = read_new_nodes(config["dataset"]["path"], about["reader"], about["classes"])
    edges = dataset.edge_index.size(1) == record["data"]["edges"] or record["task"]["cross_edges"]
    if not edges or dataset.node_ids != read_json(record["folder"] / IDS)["ids"]:
        raise _changed(record)
    return dataset


def _read_otherwise(config: Config) -> bool:
    """Whether an earlier release's loader read the run's files."""
    return loader_settings(config["dataset"]) != config["dataset"]


def _edited(record: Record, config: Config) -> bool:
    """Whether the run's own files have changed, as they do when votes or answers arrive."""
    if not (files := record["identity"].get(FILES)) or fingerprint(config["dataset"]) == files:
        return False
    if record["data"]["source"].get("kind") != "files":
        raise _changed(record)
    return True


def _as_predicted(
    record: Record, config: Config, model: Model, stored: dict[str, Tensor], device: str
) -> GraphDataset:
    """The run's graphs as its model reads them, with the labels that it stored."""
    with warnings.catch_warnings(action="ignore"), embedding_on(device):
        dataset = read_new_graphs(config["dataset"]["path"], model.reader)
    position = {name: place for place, name in enumerate(dataset.graph_ids)}
    ids = read_json(path)["ids"] if (path := record["folder"] / IDS).is_file() else position
    if len(ids) != len(stored["y"]) or not position.keys() >= set(ids):
        raise _changed(record)
    dataset = dataset.select(torch.tensor([position[name] for name in ids]))
    items = None if _read_otherwise(config) else model.ensemble.items
    if items is not None and not items.keys.equal(copies(dataset)):
        raise _changed(record)
    dataset = replace(dataset, class_names=model.class_names, y=stored["y"])
    with suppress(UserError):  # today's loader knows the annotators, if it finds the same votes
        now = load_dataset(config | {"dataset": loader_settings(config["dataset"])}, device)
        if now.candidates is not None and now.candidates.equal(stored["candidates"]):
            dataset = replace(
                dataset, candidates=now.candidates, votes=now.votes, reviewed=now.reviewed
            )
    return dataset


def _trusted(record: Record, path: str | None, kind: type) -> Config:
    """The run's config, with its files where they are now.

    A run's folder may come from anyone, so its record can call nothing but a loader of `kind`.
    """
    config = record["config"]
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
    return config | {"dataset": group}


def _changed(record: Record) -> UserError:
    return UserError(f"The data has changed since the run in {record['folder']} was trained.")
