"""One run of train.py: config in, record out."""

import sys
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpcd.data.audit import audit
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.errors import UserError
from gpcd.experiments.graph.config import check_config, design_of, identity_of
from gpcd.experiments.graph.data import RunData, prepare, require_truth, true_candidates
from gpcd.experiments.graph.outputs import write_outputs
from gpcd.experiments.graph.pruning import pruned
from gpcd.metrics import accuracy, calibration_error, per_class
from gpcd.model.fitting import Fitted, Problem, checked_knowledge, fit
from gpcd.model.resolving import out_of_fold_logits, resolve, revealed_labels
from gpcd.model.stored import MODEL, Model
from gpcd.records.folders import Run, derived_folder, pin_data
from gpcd.records.record import Record
from gpcd.settings.groups import Config
from gpcd.system.devices import describe_device, resolve_device
from gpcd.system.seeding import generator
from gpcd.training import Trainer


def plan_run(raw: Config) -> Run:
    """Check a composed config, and find its folder. No work is done yet."""
    config = check_config(raw)
    identity = identity_of(config)
    labels = [config[key]["name"] or key for key in ("dataset", "noise", "method")]
    derived = derived_folder(config["runs"], labels, config["seed"], identity)
    return Run(Path(config["out"] or derived).expanduser(), config, identity, _train)


def _train(config: Config, folder: Path) -> Record:
    started, device = time.perf_counter(), resolve_device(config["device"])
    trainer, design, seed = Trainer(**config["trainer"]), design_of(config), config["seed"]
    data = prepare(config, device)
    described, dataset = data.describe(), data.dataset
    problem = _problem(config, data)
    if config["oracle"] == "prune":
        problem = replace(problem, graphs=pruned(data, seed, device))
    pin_data(folder, described["digest"])
    findings = audit(dataset, data.candidates, data.splits)
    if trainer.progress:
        sizes = ", ".join(f"{count} {name}" for name, count in described["splits"].items() if count)
        print(f"{len(dataset)} graphs ({sizes}), {dataset.num_classes} classes", file=sys.stderr)
    for warning in findings["warnings"]:
        warnings.warn(warning, stacklevel=1)
    preparation = time.perf_counter() - started

    watch_y = dataset.y[data.splits == TRAIN] if config["oracle"] == "curves" else None
    fitted = fit(problem, design, trainer, seed, device, folder=folder, watch_y=watch_y)
    method, result, logits = fitted
    Model(method, design, data.features, dataset.class_names, dataset.reader).save(folder / MODEL)
    unseen = out_of_fold_logits(
        fitted, problem, design, trainer, seed, device, folds=config["resolve_folds"], folder=folder
    )
    resolved = resolve(fitted, problem, unseen, data.candidates, device)
    write_outputs(folder, data, logits, unseen, resolved)
    trained = sum(entry["seconds"] for entry in result.history)
    return {
        "kind": "graph",
        "ceiling": design.method_class.needs_true_labels,
        **_scores(data, fitted, resolved, revealed_labels(problem) >= 0),
        "seconds": max(time.perf_counter() - started, preparation + trained),
        "selection": {"criterion": result.criterion, "epoch": result.best_epoch},
        "data": described,
        "audit": findings,
        "report": result.report,
        "history": result.history,
        "machine": describe_device(device),
    }


def _problem(config: Config, data: RunData) -> Problem:
    """What training sees. True training labels get in only where the config declares it."""
    dataset, candidates, train = data.dataset, data.candidates, data.splits == TRAIN
    if design_of(config).method_class.needs_true_labels:
        require_truth(dataset, data.splits, f"method={config['method']['name']}")
        candidates = torch.where(train[:, None], true_candidates(dataset), candidates)
    stated = config["knowledge"]
    revealed = _reveal(dataset.y[train], stated["true_labels"], config["seed"])
    knowledge = checked_knowledge(
        dataset.class_names, stated["prior"], stated["noise_matrix"], revealed
    )
    return Problem(data.graphs, candidates, data.splits, dataset.y[data.splits == VAL], knowledge)


def _reveal(y: Tensor, count: int | str, seed: int) -> Tensor | None:
    """`count` of the known labels, drawn at random, and -1 for the rest."""
    if count == 0:
        return None
    known = (y != UNKNOWN).nonzero().flatten()
    wanted = count if isinstance(count, int) else max(len(known), 1)
    if wanted > len(known):
        raise UserError(
            f"knowledge.true_labels={count}, but only {len(known)} training graphs have one."
        )
    chosen = known[torch.randperm(len(known), generator=generator(seed, "reveal"))[:wanted]]
    return torch.full_like(y, UNKNOWN).index_put_((chosen,), y[chosen])


def _scores(data: RunData, fitted: Fitted, resolved: Tensor, revealed: Tensor) -> dict[str, Any]:
    """All that is measured against true labels, once the model is fixed."""
    y, test, result = data.dataset.y, data.splits == TEST, fitted.result
    checked = (data.splits == TRAIN) & (y != UNKNOWN) & ~revealed
    resolution = None
    if checked.any():
        votes, truth = data.candidates[checked], y[checked]
        leaders = (votes == votes.amax(1, keepdim=True)).double()
        resolution = {
            "graphs": int(checked.sum()),
            "accuracy": accuracy(resolved[checked], truth),
            "majority_vote": float(
                (leaders.gather(1, truth[:, None])[:, 0] / leaders.sum(1)).mean()
            ),
            "calibration_error": calibration_error(resolved[checked], truth),
        }
    return {
        "test_accuracy": accuracy(fitted.logits[test], y[test]),
        "val": result.history[result.best_epoch - 1]["val"],
        "test_classes": per_class(fitted.logits[test], y[test], data.dataset.class_names),
        "resolved_training_labels": resolution,
    }


def summary(record: Record, folder: Path) -> str:
    """A few lines for the terminal."""
    config, (criterion, epoch) = record["config"], record["selection"].values()
    names = ", ".join(f"{key} {config[key]['name']}" for key in ("dataset", "noise", "method"))
    chosen = f"validation {criterion} {record['val'][criterion]:.4f}" if criterion != "last" else ""
    test = record["test_accuracy"]
    lines = [
        f"{names}, seed {config['seed']}",
        f"Kept epoch {epoch} of {len(record['history'])}" + (f", with {chosen}" if chosen else ""),
        "No test graph has a true label" if test is None else f"Test accuracy {test:.2%}",
        f"Took {record['seconds']:.0f} s. The results are in {folder}",
    ]
    return "\n".join(lines)
