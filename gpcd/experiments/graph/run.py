"""One run of train.py: config in, record out."""

import time
import warnings
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from gpcd.data.dataset import TRAIN, UNKNOWN, VAL
from gpcd.data.files.report import describe_reading, log_reading, write_skipped
from gpcd.errors import UserError
from gpcd.experiments.graph.config import identity_of
from gpcd.experiments.graph.data import (
    RunData,
    load_dataset,
    prepare,
    require_truth,
    true_candidates,
)
from gpcd.experiments.graph.outputs import write_outputs
from gpcd.experiments.graph.pruning import pruned
from gpcd.experiments.graph.schema import check_config, plan_of
from gpcd.experiments.graph.scores import scores, summary as one_summary
from gpcd.experiments.graph.targets import check_targets, targets_summary, train_targets
from gpcd.labels.annotations import Annotations
from gpcd.model.pipeline import Oracle, Plan, learn
from gpcd.model.stored import MODEL
from gpcd.records.folders import Run, pin_data
from gpcd.records.record import CLAIM_VERSION, Record
from gpcd.settings.groups import Config
from gpcd.system.devices import describe_device
from gpcd.system.seeding import generator


def plan_run(raw: Config) -> Run:
    """Check a composed config, and find its folder. No work is done yet."""
    config = check_config(raw)
    if config["dataset"].get("targets") or config["dataset"].get("multilabel"):
        check_targets(config)
    labels = [config[key]["name"] or key for key in ("dataset", "noise", "method")]
    run = Run.placed(identity_of(config), labels, _train)
    if (config["committee"] != "none" or config["resolve_folds"]) and run.began_before(
        CLAIM_VERSION
    ):
        raise UserError(
            f"An earlier release began the run in {run.folder}, with other folds, so it cannot go "
            "on. It is left as it is. Set another `out` or `runs`, or finish it with that release."
        )
    return run


def preview(config: Config) -> str:
    """How the run would read its data."""
    dataset = load_dataset(config, config["device"])
    for note in dataset.source.get("notes", ()):
        warnings.warn(note, stacklevel=2)
    return describe_reading(dataset)


def _train(config: Config, folder: Path) -> Record:
    started, plan = time.perf_counter(), plan_of(config)
    data = prepare(config, plan.network.device)
    described, dataset = data.describe(), data.dataset
    log_reading(dataset)
    pin_data(folder, described["digest"])
    write_skipped(folder, dataset.source)
    preparation = time.perf_counter() - started

    plan = replace(plan, network=replace(plan.network, folder=folder))
    record = (train_targets if dataset.targets else _train_one)(config, folder, data, plan)
    trained = sum(entry["seconds"] for entry in record["history"])
    return {
        "kind": "graph",
        "ceiling": plan.network.design.method_class.needs_true_labels,
        **record,
        "seconds": max(time.perf_counter() - started, preparation + trained),
        "data": described,
        "machine": describe_device(plan.network.device),
    }


def _train_one(config: Config, folder: Path, data: RunData, plan: Plan) -> Record:
    annotations, oracle = _annotations(config, data), _oracle(config, data, plan)
    watch_y = data.dataset.y[data.splits == TRAIN] if config["oracle"] == "curves" else None
    fit = learn(
        data, annotations, replace(plan, network=replace(plan.network, watch_y=watch_y)), oracle
    )
    fit.model.save(folder / MODEL)
    review, training = write_outputs(folder, data, fit, config["coverage"]), fit.training
    return {
        **scores(data, fit, config["coverage"]),
        "review": review,
        "selection": {"criterion": training["criterion"], "epoch": training["best_epoch"]},
        "audit": fit.audit,
        "report": training["report"],
        "history": training["history"],
    }


def summary(record: Record, folder: Path) -> str:
    """A few lines for the terminal."""
    return (targets_summary if "targets" in record else one_summary)(record, folder)


def _annotations(config: Config, data: RunData) -> Annotations:
    """With the true labels that `knowledge.true_labels` declares."""
    y, train, count = data.dataset.y, data.splits == TRAIN, config["knowledge"]["true_labels"]
    revealed = torch.full_like(y, UNKNOWN)
    if count:
        revealed[train] = _reveal(y[train], count, config["seed"])
    at_random = bool((y[train] != UNKNOWN).all())
    return data.annotations(y if count == "all" else revealed, at_random=at_random)


def _oracle(config: Config, data: RunData, plan: Plan) -> Oracle:
    """True training labels get in only where the config declares it."""
    dataset, network, candidates = data.dataset, plan.network, None
    if network.design.method_class.needs_true_labels:
        require_truth(dataset, data.splits, f"method={config['method']['name']}")
        replaced = data.splits == TRAIN
        if plan.committee != "none" or network.trainer.selection == "calibrated_likelihood":
            replaced |= (data.splits == VAL) & (dataset.y != UNKNOWN)  # which calibrate the model
        candidates = torch.where(replaced[:, None], true_candidates(dataset), data.candidates)
    graphs = pruned(data, plan.seed, network.device) if config["oracle"] == "prune" else None
    return Oracle(candidates, graphs)


def _reveal(y: Tensor, count: int | str, seed: int) -> Tensor:
    """`count` of the known labels, drawn at random, and -1 for the rest."""
    known = (y != UNKNOWN).nonzero().flatten()
    wanted = count if isinstance(count, int) else max(len(known), 1)
    if wanted > len(known):
        raise UserError(
            f"knowledge.true_labels={count}, but only {len(known)} training graphs have one."
        )
    chosen = known[torch.randperm(len(known), generator=generator(seed, "reveal"))[:wanted]]
    return torch.full_like(y, UNKNOWN).index_put_((chosen,), y[chosen])
