"""A run on several targets. Each has a folder in `targets/`, with the files of its review."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

import torch

from gpcd.data.dataset import TEST, UNKNOWN
from gpcd.data.duplicates import copies
from gpcd.errors import UserError
from gpcd.experiments.graph.data import RunData, true_candidates
from gpcd.experiments.graph.outputs import write_outputs
from gpcd.experiments.graph.scores import test_scores
from gpcd.model.pipeline import Plan, audit_of
from gpcd.model.stored import MODEL
from gpcd.model.targets import learn_targets, save_models
from gpcd.records.record import Record
from gpcd.settings.groups import Config
from gpcd.system.spreadsheet import label_cells

_FIGURES = ("accuracy", "balanced_accuracy", "auc", "average_precision")


def check_targets(config: Config) -> None:
    knowledge = any(config["knowledge"].values())
    if (
        config["method"]["name"] != "gpcd_plus"
        or config["noise"]["name"] not in ("auto", "given")
        or knowledge
        or config["oracle"]
    ):
        raise UserError(
            "Several targets share one network, which learns from their own labels. Leave out "
            "method, noise, knowledge and oracle, or train each target alone."
        )


def train_targets(config: Config, folder: Path, data: RunData, plan: Plan) -> Record:
    """The part of the record that depends on the labels."""
    each = {
        name: replace(
            data,
            dataset=own,
            candidates=true_candidates(own).float() if own.candidates is None else own.candidates,
        )
        for name, own in (data.dataset.targets or {}).items()
    }
    names = [f"{name}: {c}" for name, own in each.items() for c in own.dataset.class_names]
    joint = torch.cat([own.candidates for own in each.values()], 1)
    whole = replace(
        data, dataset=replace(data.dataset, class_names=names, candidates=joint), candidates=joint
    )
    audit = audit_of(whole, copies(data.dataset), plan.network.trainer.progress)
    fits = learn_targets(each, {name: own.annotations() for name, own in each.items()}, plan)
    save_models(folder / MODEL, {name: fit.model for name, fit in fits.items()})
    targets, header, cells = dict[str, Any](), list[str](), []
    for number, (name, fit) in enumerate(fits.items(), 1):
        own, place = each[name], f"targets/{number}-{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:60]}"
        targets[name] = test_scores(own, fit, config["coverage"]) | {
            "folder": place,
            "classes": own.dataset.class_names,
            "test_graphs": int(((own.splits == TEST) & (own.dataset.y != UNKNOWN)).sum()),
            "committee": fit.committee,
            "review": write_outputs(folder / place, own, fit, config["coverage"]),
        }
        header += [name, f"{name}.confidence"]
        cells.append(label_cells(own.dataset.class_names, fit.model.ensemble.updatable.resolved))
    assert data.dataset.listing is not None
    rows = [[cell for pair in row for cell in pair] for row in zip(*cells, strict=True)]
    data.dataset.listing.distinct().write(folder / "resolved_labels.csv", "graph", header, rows)
    found = {
        f"test_{key}": [t[f"test_{key}"] for t in targets.values() if t[f"test_{key}"] is not None]
        for key in _FIGURES
    }
    training = fit.training
    return {
        **{key: fmean(values) if values else None for key, values in found.items()},
        "test_classes": None,
        "targets": targets,
        "val": training["history"][training["best_epoch"] - 1]["val"]
        if training["history"]
        else {},
        "selection": {"criterion": training["criterion"], "epoch": training["best_epoch"]},
        "audit": audit,
        "report": {},
        "history": training["history"],
    }


def targets_summary(record: Record, folder: Path) -> str:
    """A few lines for the terminal."""
    width = max(map(len, [*record["targets"], "Target"]))
    lines = [f"{'Target':<{width}}  Test graphs  Accuracy    AUC"]
    for name, own in (*record["targets"].items(), ("Mean", record)):
        accuracy, auc = (
            "-" if own[key] is None else f"{own[key]:.3f}" for key in ("test_accuracy", "test_auc")
        )
        lines.append(f"{name:<{width}}{own.get('test_graphs', ''):>13}{accuracy:>10}{auc:>7}")
    return "\n".join([*lines, f"Took {record['seconds']:.0f} s. The results are in {folder}"])
