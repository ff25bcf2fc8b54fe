"""A data set made ready for training, and the part of it that training may see."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, GraphDataset
from gpcd.data.features import Features
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.graphs.packed import rows
from gpcd.methods import Knowledge


@dataclass(frozen=True)
class Prepared:
    """`graphs` are the data set's, with `features` applied. `candidates` is `[G, D]`."""

    dataset: GraphDataset
    features: Features
    graphs: PackedGraphs
    splits: Tensor
    candidates: Tensor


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

    def part(self, split: int) -> Tensor:
        return (self.splits == split).nonzero().flatten()

    @property
    def revealed(self) -> Tensor:
        """The true classes `[G]` that training is given, and -1 for the other graphs."""
        labels = torch.full_like(self.splits, -1)
        if self.knowledge.true_labels is not None:
            labels[self.splits == TRAIN] = self.knowledge.true_labels
        return labels

    def without(self, left_out: Tensor) -> Self:
        """The same, with no training on the graphs `left_out`."""
        splits = self.splits.index_fill(0, left_out, TEST)
        kept = rows(self.knowledge.true_labels, splits[self.splits == TRAIN] == TRAIN)
        return replace(self, splits=splits, knowledge=replace(self.knowledge, true_labels=kept))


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
