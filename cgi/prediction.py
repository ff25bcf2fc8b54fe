"""What `CausalInference.predict` returns."""

from dataclasses import dataclass
from enum import IntEnum

import torch
from torch import Tensor


class Trusted(IntEnum):
    """Which prediction a label follows. Where the two agree, it counts as the original."""

    ORIGINAL = 0
    ISOLATED = 1
    NEITHER = 2


@dataclass(frozen=True)
class Prediction:
    """The result for N nodes and C classes, on the device of the graph.

    Attributes:
        labels: `[N]`, the chosen classes. A node whose label was given keeps it.
        probabilities: `[N, C]`, whose likeliest classes are the `labels`.
        original: `[N, C]`, the probabilities ŷ with all neighbours.
        isolated: `[N, C]`, the probabilities ŷˢ with none.
        uncertainty: `[N]`, the variance of the original class's probability under edge dropping.
        fallback: If no chooser could be fitted, why; the original prediction then stands.
    """

    labels: Tensor
    probabilities: Tensor
    original: Tensor
    isolated: Tensor
    uncertainty: Tensor
    fallback: str | None = None

    @property
    def effect(self) -> Tensor:
        """`[N, C]`: ŷ − ŷˢ, the causal effect of the neighbours."""
        return self.original - self.isolated

    @property
    def original_labels(self) -> Tensor:
        return self.original.argmax(1)

    @property
    def isolated_labels(self) -> Tensor:
        """The slides' "Self" baseline."""
        return self.isolated.argmax(1)

    @property
    def ensemble_labels(self) -> Tensor:
        """The slides' "Ensemble" baseline, the class with the highest mean of ŷ and ŷˢ."""
        return (self.original + self.isolated).argmax(1)

    @property
    def trusted(self) -> Tensor:
        """`[N]`, a `Trusted` value per node."""
        other = torch.where(self.labels == self.isolated_labels, Trusted.ISOLATED, Trusted.NEITHER)
        return torch.where(self.labels == self.original_labels, Trusted.ORIGINAL, other)
