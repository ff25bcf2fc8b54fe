"""The one way from prepared data and plain settings to a model and resolved labels."""

import logging
import warnings
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpcd.data.audit import audit
from gpcd.data.dataset import VAL
from gpcd.graphs import PackedGraphs
from gpcd.methods import Knowledge
from gpcd.model.design import Design
from gpcd.model.fitting import Plan, fit
from gpcd.model.problem import Prepared, Problem
from gpcd.model.resolving import out_of_fold_logits
from gpcd.model.stored import Model
from gpcd.training import Result

_log = logging.getLogger(__name__)


class Oracle(NamedTuple):
    """What a marked study makes of true training labels: other candidates or graphs, or a curve."""

    candidates: Tensor | None = None
    graphs: PackedGraphs | None = None
    watch_y: Tensor | None = None


@dataclass(frozen=True)
class Learned:
    """A model, and what it makes of the G graphs that it was given.

    Attributes:
        logits: `[G, D]`, from the graphs alone.
        resolving_logits: The same, but for training graphs from a fold that never saw them.
        resolved: P(class | graph, candidates), `[G, D]`.
        revealed: The true classes `[G]` that training was given, which are certain; else -1.
    """

    model: Model
    result: Result
    audit: dict[str, Any]
    logits: Tensor
    resolving_logits: Tensor
    resolved: Tensor
    revealed: Tensor


def learn(
    data: Prepared,
    knowledge: Knowledge,
    plan: Plan,
    folder: Path | None = None,
    oracle: Oracle = Oracle(),  # noqa: B008
) -> Learned:
    """Audit, train and resolve. With a `folder`, keep checkpoints there and continue from them."""
    dataset = data.dataset
    findings = audit(dataset, data.candidates, data.splits)
    if plan.trainer.progress:
        sizes = ", ".join(f"{count} {name}" for name, count in findings["splits"].items() if count)
        _log.info("%d graphs (%s), %d classes", len(dataset), sizes, dataset.num_classes)
    for warning in findings["warnings"]:
        warnings.warn(warning, stacklevel=4)

    candidates = data.candidates if oracle.candidates is None else oracle.candidates
    val_y = dataset.y[data.splits == VAL]
    problem = Problem(oracle.graphs or data.graphs, candidates, data.splits, val_y, knowledge)
    fitted = fit(problem, plan, folder, watch_y=oracle.watch_y)
    unseen = out_of_fold_logits(fitted, problem, plan, folder)
    described = data.features, dataset.class_names, dataset.reader, asdict(plan.trainer)
    model, labels = Model(fitted.method, plan.design, *described), problem.revealed
    certain = labels[:, None] == torch.arange(dataset.num_classes)
    resolved = torch.where(labels[:, None] >= 0, certain, model.resolve(unseen, data.candidates))
    return Learned(model, fitted.result, findings, fitted.logits, unseen, resolved, labels)


def warn_of_unused_knowledge(design: Design) -> None:
    name = design.method["name"]
    warnings.warn(f"{name} cannot use side knowledge, and trains without it.", stacklevel=4)
