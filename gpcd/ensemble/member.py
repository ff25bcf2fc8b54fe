"""What a member of an ensemble is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self, runtime_checkable

import torch
from torch import Tensor

from gpcd.data.dataset import TRAIN, VAL
from gpcd.ensemble.folds import Folds
from gpcd.labels.annotations import Annotations
from gpcd.labels.model import LabelModel
from gpcd.system.seeding import generator

Refit = Callable[[Tensor], Tensor]
"""From some items to logits `[N, D]` that use their labels alone, each without its own group's."""


@dataclass(frozen=True)
class Problem:
    """All that members may know about the labels of N items.

    Attributes:
        annotations: The candidates of the training and validation items, and the answers of the
            training items.
        splits: `[N]`.
        val_y: The validation items' true classes, or -1, in order. They only select an epoch.
        labels: The label model, fitted to `annotations`.
        evidence: `[N, D]`, under that model.
        teacher: An earlier member, for those that can learn from its predictions.
    """

    annotations: Annotations
    splits: Tensor
    val_y: Tensor
    folds: Folds
    labels: LabelModel
    evidence: Tensor
    seed: int
    teacher: Refit | None = None

    @classmethod
    def of(
        cls,
        annotations: Annotations,
        splits: Tensor,
        seed: int,
        *,
        groups: Tensor | None = None,
        val_y: Tensor | None = None,
        prior: Tensor | None = None,
        noise_matrix: Tensor | None = None,
    ) -> Self:
        """Hide the labels that must not be learned from, draw the folds and fit the label model."""
        seen = annotations.among((splits == TRAIN) | (splits == VAL)).answered_among(
            splits == TRAIN
        )
        groups = torch.arange(len(splits)) if groups is None else groups
        val_y = torch.full((int((splits == VAL).sum()),), -1) if val_y is None else val_y
        labels = LabelModel.fit(seen, prior=prior, noise_matrix=noise_matrix)
        folds = Folds.draw(groups, generator(seed, "folds"))
        return cls(seen, splits, val_y, folds, labels, labels.evidence(seen), seed)

    def part(self, split: int) -> Tensor:
        return (self.splits == split).nonzero().flatten()

    @property
    def labelled(self) -> Tensor:
        """The positions of the items that have candidates or an answer."""
        return self.annotations.labelled.nonzero().flatten()

    def informed(self, held_out: Tensor) -> Self:
        """The same, with a label model that has also seen these logits `[N, D]`."""
        labels = self.labels.informed(self.annotations, held_out)
        return replace(self, labels=labels, evidence=labels.evidence(self.annotations))


class Predictor(Protocol):
    """A fitted member."""

    def logits(self, inputs: Any) -> Tensor:
        """`[N, D]`, on the CPU."""

    def state(self) -> dict[str, Any]:
        """Tensors and plain values."""


@runtime_checkable
class Profiler(Protocol):
    """A fitted member that can also say which items are alike, so that answers can teach."""

    def profile(self, inputs: Any) -> Tensor | None:
        """Rows of length 1, `[N, F]`."""


@dataclass(frozen=True)
class MemberFit:
    """A fitted member, and what it predicts for the N items of its problem.

    Attributes:
        logits: `[N, D]`; what the predictor gives.
        held_out: `[N, D]`; the same, with held-out logits for the items in `covered`.
        covered: `[N]`, bool.
        settings: All that the member chose by the labels. A member that is given them as its own
            `settings` chooses nothing.
        report: Plain values for a run's record.
        refit: Set by a member that is quick enough to teach another.
        cross_fit: Set by a member that can cover more items, at a cost. It returns that fit.
    """

    predictor: Predictor
    logits: Tensor
    held_out: Tensor
    covered: Tensor
    settings: Any = None
    report: dict[str, Any] = field(default_factory=dict)
    refit: Refit | None = None
    cross_fit: Callable[[], "MemberFit"] | None = None


class Member:
    """A way to learn from the items' inputs and the evidence of their labels."""

    name: str

    def fit(self, inputs: Any, problem: Problem) -> MemberFit:
        raise NotImplementedError(f"{type(self).__name__} must define fit(inputs, problem).")

    def pilot(self, inputs: Any, problem: Problem) -> Tensor | None:
        """Rough held-out logits `[N, D]`, if `fit` needs to know how often labels are wrong."""
        return None
