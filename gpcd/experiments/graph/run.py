"""One run of train.py: config in, record out."""

import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN
from gpcd.errors import UserError
from gpcd.experiments.graph.config import identity_of
from gpcd.experiments.graph.data import RunData, prepare, require_truth, true_candidates
from gpcd.experiments.graph.outputs import write_outputs
from gpcd.experiments.graph.pruning import pruned
from gpcd.experiments.graph.schema import check_config, plan_of
from gpcd.metrics import accuracy, calibration_error, per_class
from gpcd.model.pipeline import Learned, Oracle, learn
from gpcd.model.problem import checked_knowledge
from gpcd.model.stored import MODEL
from gpcd.records.folders import Run, pin_data
from gpcd.records.record import Record
from gpcd.settings.groups import Config
from gpcd.system.devices import describe_device
from gpcd.system.seeding import generator


def plan_run(raw: Config) -> Run:
    """Check a composed config, and find its folder. No work is done yet."""
    config = check_config(raw)
    labels = [config[key]["name"] or key for key in ("dataset", "noise", "method")]
    return Run.placed(identity_of(config), labels, _train)


def _train(config: Config, folder: Path) -> Record:
    started, plan = time.perf_counter(), plan_of(config)
    data = prepare(config, plan.device)
    described, dataset, train = data.describe(), data.dataset, data.splits == TRAIN
    stated = config["knowledge"]
    revealed = _reveal(dataset.y[train], stated["true_labels"], plan.seed)
    known = checked_knowledge(
        dataset.class_names, stated["prior"], stated["noise_matrix"], revealed
    )
    # True training labels get in only where the config declares it.
    ceiling = plan.design.method_class.needs_true_labels
    if ceiling:
        require_truth(dataset, data.splits, f"method={config['method']['name']}")
    oracle = Oracle(
        candidates=torch.where(train[:, None], true_candidates(dataset), data.candidates)
        if ceiling
        else None,
        graphs=pruned(data, plan.seed, plan.device) if config["oracle"] == "prune" else None,
        watch_y=dataset.y[train] if config["oracle"] == "curves" else None,
    )
    pin_data(folder, described["digest"])
    preparation = time.perf_counter() - started

    learned = learn(data, known, plan, folder, oracle)
    learned.model.save(folder / MODEL)
    write_outputs(folder, data, learned)
    result = learned.result
    trained = sum(entry["seconds"] for entry in result.history)
    return {
        "kind": "graph",
        "ceiling": ceiling,
        **_scores(data, learned),
        "seconds": max(time.perf_counter() - started, preparation + trained),
        "selection": {"criterion": result.criterion, "epoch": result.best_epoch},
        "data": described,
        "audit": learned.audit,
        "report": result.report,
        "history": result.history,
        "machine": describe_device(plan.device),
    }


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


def _scores(data: RunData, learned: Learned) -> dict[str, Any]:
    """All that is measured against true labels, once the model is fixed."""
    y, test, result = data.dataset.y, data.splits == TEST, learned.result
    checked = (data.splits == TRAIN) & (y != UNKNOWN) & (learned.revealed < 0)
    resolution = None
    if checked.any():
        votes, truth = data.candidates[checked], y[checked]
        leaders = (votes == votes.amax(1, keepdim=True)).double()
        resolution = {
            "graphs": int(checked.sum()),
            "accuracy": accuracy(learned.resolved[checked], truth),
            "majority_vote": float(
                (leaders.gather(1, truth[:, None])[:, 0] / leaders.sum(1)).mean()
            ),
            "calibration_error": calibration_error(learned.resolved[checked], truth),
        }
    return {
        "test_accuracy": accuracy(learned.logits[test], y[test]),
        "val": result.history[result.best_epoch - 1]["val"],
        "test_classes": per_class(learned.logits[test], y[test], data.dataset.class_names),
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
