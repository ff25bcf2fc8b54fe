"""From graphs and their candidates to a trained method, with no Hydra."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from gpcd.data.dataset import TRAIN, VAL
from gpcd.errors import UserError
from gpcd.graphs import Loader, PackedGraphs
from gpcd.methods import Knowledge, Method
from gpcd.model.design import Design, store_for
from gpcd.training import Holdout, Result, Trainer


@dataclass(frozen=True)
class Problem:
    """All that training may see.

    Attributes:
        graphs: All G graphs, with the network's input as their features.
        candidates: `[G, D]`.
        splits: `[G]`. Only `TRAIN` and `VAL` graphs are used to train and select.
        val_y: The validation graphs' true classes, or -1, in order.
        knowledge: Its `true_labels` are those of the training graphs, in order.
    """

    graphs: PackedGraphs
    candidates: Tensor
    splits: Tensor
    val_y: Tensor
    knowledge: Knowledge


class Fitted(NamedTuple):
    """The method at its best epoch, how training went, and logits `[G, D]` for all graphs."""

    method: Method
    result: Result
    logits: Tensor


def fit(
    problem: Problem,
    design: Design,
    trainer: Trainer,
    seed: int,
    device: torch.device,
    *,
    folder: Path | None = None,
    watch_y: Tensor | None = None,
    stop_after: int | None = None,
) -> Fitted:
    """Train one method.

    Args:
        watch_y: The training graphs' true classes, to record their accuracy after each epoch.
        stop_after: End after this epoch, with the method's schedule as for `trainer.epochs`.
    """
    train, val = ((problem.splits == split).nonzero().flatten() for split in (TRAIN, VAL))
    candidates, width = problem.candidates, problem.graphs.x.size(1)
    method = design.build(width, candidates[train], trainer.epochs, problem.knowledge, seed)
    store = store_for(method, problem.graphs, device)

    def loader(graphs: Tensor) -> Loader:
        return Loader(store, graphs, candidates[graphs], trainer.batch_size)

    holdout = Holdout(loader(val), problem.val_y) if len(val) else None
    watch = None if watch_y is None else {"train": Holdout(loader(train), watch_y)}
    trainer = replace(trainer, epochs=stop_after or trainer.epochs)
    result = trainer.fit(method, loader(train), holdout, seed=seed, folder=folder, watch=watch)
    return Fitted(method, result, method.logits(loader(torch.arange(len(store)))))


def checked_knowledge(
    class_names: Sequence[str],
    prior: Sequence[float] | None = None,
    noise_matrix: Sequence[Sequence[float]] | None = None,
    true_labels: Tensor | None = None,
) -> Knowledge:
    """Side knowledge as tensors, checked against the classes. The prior is scaled to sum to 1."""
    classes, shares, matrix = len(class_names), None, None
    order = f"in the order {', '.join(class_names)}"
    if prior is not None:
        shares = torch.tensor(list(prior), dtype=torch.float32)
        if shares.shape != (classes,) or not (shares.isfinite() & (shares > 0)).all():
            raise UserError(f"The prior needs {classes} positive shares, {order}; got {prior}.")
        shares /= shares.sum()
    if noise_matrix is not None:
        if [len(row) for row in noise_matrix] != [classes] * classes:
            raise UserError(f"The noise matrix needs {classes} rows of {classes} values, {order}.")
        matrix = torch.tensor([list(row) for row in noise_matrix], dtype=torch.float32)
        votes = torch.allclose(matrix.sum(1), torch.ones(classes), atol=0.02)
        if not (((matrix >= 0) & (matrix <= 1)).all() and (votes or (matrix.diag() == 1).all())):
            raise UserError(
                "The noise matrix holds probabilities, and either has a diagonal of 1 (how often "
                "each class joins a set) or rows that sum to 1 (where one vote goes)."
            )
    return Knowledge(shares, true_labels, matrix)
