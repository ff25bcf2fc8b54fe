"""One run of causal_inference.py: config in, record out."""

import hashlib
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpcd.cgi import CausalInference, CGIError
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL, split_sizes
from gpcd.data.files.report import describe_reading, log_reading
from gpcd.data.nodes import NodeDataset, add_cross_edges, split_nodes
from gpcd.data.nodes.splits import SplitKind, resolve_split
from gpcd.errors import UserError
from gpcd.experiments.node.config import check_config, identity_of
from gpcd.experiments.node.methods import Methods, Predictions, training_of
from gpcd.experiments.node.outputs import write_outputs
from gpcd.experiments.node.resolving import NodeFit, with_noise
from gpcd.experiments.node.rivals import rivals
from gpcd.labels.annotations import certain
from gpcd.labels.error_rate import LEAST_ERROR_RATE
from gpcd.records.folders import Run, hashed
from gpcd.records.record import Record
from gpcd.review import resolution_summary, review_summary
from gpcd.settings.groups import Config, build
from gpcd.system.devices import describe_device, deterministic, resolve_device


def plan_run(raw: Config) -> Run:
    """Check a composed config, and find its folder. No work is done yet."""
    config = check_config(raw)
    labels = ["cgi", *(config[key]["name"] for key in ("dataset", "model", "chooser"))]
    labels = labels if config["cgi"] else [labels[1], "nodes"]
    return Run.placed(identity_of(config), labels, _infer)


def preview(config: Config) -> str:
    """How the run would read its data."""
    dataset = build(config["dataset"], device=resolve_device(config["device"]))
    return describe_reading(dataset, "Nodes")


def _infer(config: Config, folder: Path) -> Record:
    started, device = time.perf_counter(), resolve_device(config["device"])
    dataset, splits = _data(config, device)
    own, fit = dataset.source.get("kind") == "files", None
    if own or config["node_classifier"] or config["rivals"] or dataset.candidates is not None:
        fit = NodeFit.of(dataset, (splits == TRAIN) | (splits == VAL), config)
    try:
        with deterministic(config["trainer"]["deterministic"]):
            outcome = _outcome(config, dataset, splits, fit, device)
        write_outputs(folder, dataset, splits, outcome)
    except CGIError as error:
        raise UserError(str(error)) from error
    record = {
        "kind": "node",
        "task": _task(config, dataset),
        **_scores(outcome.labels, dataset.y, splits == TEST),
        **_advice(outcome.inference),
    }
    if config["compare"]:
        scores = _scores(outcome.labels, dataset.y, _without_labelled_neighbour(dataset, splits))
        record["no_labelled_neighbour"] = {k: scores[k] for k in ("test_nodes", "test_accuracy")}
    if fit is not None:
        scores = fit.scores(splits, config["coverage"])
        if own and dataset.candidates is None and record["task"]["split"] == "random":
            # Our own draw has served its purpose, and the user's model should have every label.
            fit = NodeFit.of(dataset, splits != UNKNOWN, config)
        record["node_classifier"] = fit.model.choices | scores
        record["review"] = fit.write(folder, config["coverage"])
    return record | {
        "seconds": time.perf_counter() - started,
        "data": _describe(dataset, splits),
        "machine": describe_device(device),
    }


def _data(config: Config, device: torch.device) -> tuple[NodeDataset, Tensor]:
    dataset, seed = build(config["dataset"], device=device), config["seed"]
    log_reading(dataset, "Nodes")
    if not config["cgi"] and dataset.candidates is None:
        dataset = _with_labels_as_votes(dataset)
    sizes = config["train_per_class"], config["validation_size"], config["labelled"]
    splits = split_nodes(dataset, _split(config, dataset), seed, *sizes)
    dataset = add_cross_edges(dataset, config["cross_edges"], seed)
    if "noise" in config:
        dataset = with_noise(dataset, splits, config["noise"], seed)
    if not config["validation_labels"]:
        splits = splits.masked_fill(splits == VAL, UNKNOWN)
    return dataset, splits


def _with_labels_as_votes(dataset: NodeDataset) -> NodeDataset:
    """Single labels may be wrong too. Only those of a given test part count as true."""
    splits = dataset.splits
    test = torch.zeros_like(dataset.y).bool() if splits is None else splits.flatten() == TEST
    votes = (dataset.y[:, None] == torch.arange(dataset.num_classes)) & ~test[:, None]
    return replace(dataset, candidates=votes.float(), y=dataset.y.where(test, UNKNOWN))


def _split(config: Config, dataset: NodeDataset) -> SplitKind:
    drawn = config["split"] == "auto" and config["labelled"] is not None
    return "random" if drawn else resolve_split(dataset, config["split"])


def _outcome(
    config: Config,
    dataset: NodeDataset,
    splits: Tensor,
    fit: NodeFit | None,
    device: torch.device,
) -> Predictions:
    """The network and CGI learn from resolved labels if the given ones are doubtful.

    On a user's own doubtful labels they run only for a comparison.
    """
    if fit is None:
        return Methods(config, dataset, splits, device).run()
    logits, posteriors = fit.items.logits, None
    if dataset.candidates is not None:
        if dataset.source.get("kind") == "files" and not (config["compare"] or config["rivals"]):
            labels = {"node_classifier": logits.argmax(1)}
            return Predictions(None, labels, {"probabilities": logits.softmax(1)})
        # The chooser takes the validation nodes for unseen, so they must not shape the others'.
        train, posteriors = splits == TRAIN, fit.items.resolved
        if (splits == VAL).any():
            alone = NodeFit.of(dataset, train, config).model
            posteriors = posteriors.index_copy(0, *alone.known)
    outcome = Methods(config, dataset, splits, device, posteriors).run()
    outcome.labels["node_classifier"] = logits.argmax(1)
    outcome.arrays["probabilities"] = logits.softmax(1)
    if config["rivals"]:
        seen = fit.items.annotations.among(fit.used)
        candidates = certain(seen.candidates, seen.answers)
        outcome.labels |= rivals(dataset, candidates, device, **training_of(config))
    return outcome


def _task(config: Config, dataset: NodeDataset) -> dict[str, Any]:
    """The run's place in a table. Runs with the same task differ in their seed alone."""
    rest = {k: v for k, v in identity_of(config).outline.items() if k not in ("seed", "split")}
    return {
        **{key: config[key]["name"] for key in ("dataset", "model", "chooser")},
        "split": _split(config, dataset),
        "cross_edges": config["cross_edges"],
        "protocol": hashed(rest),
    }


def _scores(labels: dict[str, Tensor], y: Tensor, test: Tensor) -> dict[str, Any]:
    """All that is measured against test labels, once every method is fixed."""
    right = {name: (values.cpu() == y)[test] for name, values in labels.items()}
    if "self" in right:
        right["oracle"] = right["original"] | right["self"]
    before, count = right.get("original", test[test]), int(test.sum())
    changed = {k: hits for k, hits in right.items() if k != "original" and "original" in right}
    return {
        "test_nodes": count,
        "test_accuracy": {
            k: int(hits.sum()) / count if count else None for k, hits in right.items()
        },
        "fixed": {name: int((hits & ~before).sum()) for name, hits in changed.items()},
        "broken": {name: int((before & ~hits).sum()) for name, hits in changed.items()},
    }


def _without_labelled_neighbour(dataset: NodeDataset, splits: Tensor) -> Tensor:
    """The test nodes that have no edge from a training or validation node."""
    source, target = dataset.edge_index
    labelled = (splits == TRAIN) | (splits == VAL)
    return (splits == TEST).index_fill(0, target[labelled[source]], False)


def _advice(inference: CausalInference | None) -> dict[str, Any]:
    if inference is None or (found := inference.assessment_) is None:
        return {"assessment": None, "fallback": None}
    derived = {"gain": found.gain, "verdict": found.verdict, "text": str(found)}
    return {"assessment": asdict(found) | derived, "fallback": inference.fallback_}


def _describe(dataset: NodeDataset, splits: Tensor) -> dict[str, Any]:
    """Runs with equal `digest` had the same edges, labels and split."""
    digest = hashlib.sha256()
    for part in (splits, dataset.y, dataset.edge_index, dataset.candidates):
        digest.update(b"" if part is None else part.numpy().tobytes())
    return {
        "nodes": len(dataset),
        "edges": dataset.edge_index.size(1),
        "classes": dataset.class_names,
        "splits": split_sizes(splits),
        "source": dataset.source,
        "digest": digest.hexdigest()[:16],
    }


def summary(record: Record, folder: Path) -> str:
    """A few lines for the terminal."""
    task, alone = record["task"], not record["config"].get("cgi", True)
    keys = ("dataset",) if alone else ("dataset", "model", "chooser", "split")
    names = ", ".join(f"{key} {task[key]}" for key in keys)
    added = f", cross_edges {task['cross_edges']}" if task["cross_edges"] else ""
    lines = [f"{names}{added}, seed {record['config']['seed']}"]
    if record["assessment"]:
        lines.append(record["fallback"] or record["assessment"]["text"])
    if "node_classifier" in record:
        lines += _resolution_summary(record["node_classifier"]) + review_summary(record["review"])
    if record["test_nodes"]:
        lines.append(f"Test accuracy on {record['test_nodes']} nodes:")
        for name, accuracy in record["test_accuracy"].items():
            fixed, broken = (record[key].get(name) for key in ("fixed", "broken"))
            changes = "" if fixed is None else f"  fixed {fixed}, broke {broken}"
            lines.append(f"  {name:<20}{accuracy:7.2%}{changes}")
    else:
        lines.append("No test node has a label")
    return "\n".join([*lines, f"Took {record['seconds']:.0f} s. The results are in {folder}"])


def _resolution_summary(found: dict[str, Any]) -> list[str]:
    lines = [f"The node classifier learned from {found['labelled']} nodes"]
    if found["error_rate"] > LEAST_ERROR_RATE:
        lines.append(f"About {found['error_rate']:.0%} of them lack their true class")
    return lines + resolution_summary(found["resolved"])
