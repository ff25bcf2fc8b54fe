"""Members that are one model for each fold, trained without that fold's labels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.ensemble.member import MemberFit, Predictor, Problem

FOLDS = 5


def parts_of(problem: Problem, count: int = FOLDS) -> list[tuple[Tensor, Tensor]]:
    """For each fold, the labelled items outside it, and those in it."""
    items = problem.labelled
    fold_of = problem.folds.among(items).cut(count)
    return [(items[fold_of != fold], items[fold_of == fold]) for fold in fold_of.unique()]


@dataclass(frozen=True)
class FoldModels:
    """The mean of the `models`' logits.

    Attributes:
        items: The positions `[n]` of the labelled items.
        fold_of: For each of those, the model that has not seen it, or -1.
    """

    models: list[Predictor]
    items: Tensor
    fold_of: Tensor

    @classmethod
    def fitted(
        cls,
        models: list[Predictor],
        parts: Sequence[tuple[Tensor, Tensor]],
        inputs: Any,
        problem: Problem,
    ) -> MemberFit:
        """The fit of `models` that were trained for the first of the `parts`."""
        fold_of = torch.full_like(problem.splits, -1)
        for fold, (_, unseen) in enumerate(parts[: len(models)]):
            fold_of[unseen] = fold
        predictor = cls(models, problem.labelled, fold_of[problem.labelled])
        mean, held_out = predictor._both(inputs, predictor.items)
        logits = held_out if hasattr(inputs, "places") else mean
        return MemberFit(predictor, logits, held_out, fold_of >= 0)

    def logits(self, inputs: Any) -> Tensor:
        """`[N, D]`. A labelled node gets the logits of the model that has not seen its label."""
        if not hasattr(inputs, "places"):  # graphs, which are new
            return self._both(inputs, torch.full_like(self.items, -1))[0]
        return self._both(inputs, self.items if inputs.places is None else inputs.places)[1]

    def _both(self, inputs: Any, places: Tensor) -> tuple[Tensor, Tensor]:
        each = torch.stack([model.logits(inputs) for model in self.models])
        mean, known = each.mean(0), (places >= 0) & (self.fold_of >= 0)
        return mean, mean.index_copy(0, places[known], each[self.fold_of[known], places[known]])

    def state(self) -> dict[str, Any]:
        models = [model.state() for model in self.models]
        return {"models": models, "items": self.items, "fold_of": self.fold_of}

    @classmethod
    def from_state(cls, state: dict[str, Any], restore: Callable[[Any], Predictor]) -> Self:
        return cls([*map(restore, state["models"])], state["items"], state["fold_of"])
