"""From graphs and their candidates to a trained method."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from gpcd.data.dataset import TRAIN, VAL
from gpcd.graphs import Loader
from gpcd.methods import Method
from gpcd.model.design import Design, store_for
from gpcd.model.problem import Problem
from gpcd.training import Holdout, Result, Trainer


@dataclass(frozen=True)
class Plan:
    """How to train: checked settings, the number of fold models (or 0), and the seed."""

    design: Design
    trainer: Trainer
    folds: int
    seed: int
    device: torch.device


class Fitted(NamedTuple):
    """The method at its best epoch, how training went, and logits `[G, D]` for all graphs."""

    method: Method
    result: Result
    logits: Tensor


def fit(
    problem: Problem,
    plan: Plan,
    folder: Path | None = None,
    *,
    watch_y: Tensor | None = None,
    stop_after: int | None = None,
) -> Fitted:
    """Train one method.

    Args:
        watch_y: The training graphs' true classes, to record their accuracy after each epoch.
        stop_after: End after this epoch, with the method's schedule as for `trainer.epochs`.
    """
    trainer, seed = plan.trainer, plan.seed
    train, val = problem.part(TRAIN), problem.part(VAL)
    candidates, width = problem.candidates, problem.graphs.x.size(1)
    method = plan.design.build(width, candidates[train], trainer.epochs, problem.knowledge, seed)
    store = store_for(method, problem.graphs, plan.device)

    def loader(graphs: Tensor) -> Loader:
        return Loader(store, graphs, candidates[graphs], trainer.batch_size)

    holdout = Holdout(loader(val), problem.val_y) if len(val) else None
    watch = None if watch_y is None else {"train": Holdout(loader(train), watch_y)}
    trainer = replace(trainer, epochs=stop_after or trainer.epochs)
    result = trainer.fit(method, loader(train), holdout, seed=seed, folder=folder, watch=watch)
    return Fitted(method, result, method.logits(loader(torch.arange(len(store)))))
