"""What a chooser is given, and what it has to do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .factors import transition_matrix
from .graph import UNKNOWN
from .intervention import Evidence
from .neighbourhood import Array, Neighbourhood


@dataclass(frozen=True)
class Context:
    """One model's evidence on one graph, with the `labels` `[N]` that may be used.

    Where labels are uncertain, `labels` are the likeliest ones, `posteriors` `[N, C]` are what a
    chooser learns from, and `votes` `[N, C]` are what nodes tell their neighbours.
    """

    evidence: Evidence
    neighbourhood: Neighbourhood
    labels: Array
    posteriors: Array | None = None
    votes: Array | None = None

    @property
    def known(self) -> Array:
        """`[N, C]`: each labelled node's vote, and 0 for the others."""
        if self.votes is not None:
            return self.votes
        return np.equal.outer(self.labels, range(self.evidence.original.size(1))).astype(np.float32)

    @cached_property
    def transition(self) -> Array:
        """T, in which a node without a usable label counts with its predicted class."""
        original = self.evidence.original.numpy()
        classes = np.where(self.labels == UNKNOWN, original.argmax(1), self.known.argmax(1))
        return transition_matrix(self.neighbourhood, classes, original.shape[1])


@dataclass(frozen=True)
class Examples:
    """n nodes: a chooser's `inputs` `[n, ...]`, and z, zˢ and the usable labels, each `[n]`.

    `posteriors` `[n, C]` are given where the labels are only the likeliest ones.
    """

    inputs: Array
    original: Array
    isolated: Array
    labels: Array
    posteriors: Array | None = None

    def chance(self, classes: Array) -> Array:
        """`[n]`: the probability that each of `classes` is the true one."""
        if self.posteriors is None:
            return classes == self.labels
        return self.posteriors[np.arange(len(self)), classes]

    def _arrays(self) -> list[Array]:
        return [values for values in vars(self).values() if values is not None]

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: Array) -> "Examples":
        return Examples(*(values[rows] for values in self._arrays()))

    @staticmethod
    def join(parts: Sequence["Examples"]) -> "Examples":
        return Examples(*map(np.concatenate, zip(*(p._arrays() for p in parts), strict=True)))


class Chooser(ABC):
    """Decides each node's label from the evidence, having learned how from held-out nodes.

    Args:
        min_disagreements: With fewer held-out disagreements, nothing is learned.
    """

    def __init__(self, min_disagreements: int = 10) -> None:
        self.min_disagreements = min_disagreements

    def examples(self, context: Context, nodes: Array) -> Examples:
        """Describe the nodes with the indices `nodes`."""
        evidence = context.evidence
        z, zs = (p.numpy()[nodes].argmax(1) for p in (evidence.original, evidence.isolated))
        posteriors = None if context.posteriors is None else context.posteriors[nodes]
        return Examples(self.inputs(context, nodes), z, zs, context.labels[nodes], posteriors)

    def shortage(self, examples: Examples) -> str | None:
        """Why these examples are too few to learn from, or None if they are enough."""
        count = int((examples.original != examples.isolated).sum())
        if count >= max(self.min_disagreements, 1):
            return None
        return (
            f"the two predictions disagree on only {count} of {len(examples)} held-out nodes, "
            f"and {max(self.min_disagreements, 1)} are needed"
        )

    @abstractmethod
    def inputs(self, context: Context, nodes: Array) -> Array:
        """One row per node."""

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> None:
        """Learn from examples that have no `shortage`."""

    @abstractmethod
    def predict(self, examples: Examples) -> Array:
        """The label `[n]` of each example. `examples.labels` is not read."""

    def probabilities(self, examples: Examples, evidence: Evidence) -> Array:
        """`[N, C]`, for the examples of all nodes: those of the prediction that is chosen."""
        kept = (self.predict(examples) == examples.original)[:, None]
        return np.where(kept, evidence.original.numpy(), evidence.isolated.numpy())

    @abstractmethod
    def state(self) -> dict[str, Array]:
        """What `fit` learned, as numeric arrays."""

    @abstractmethod
    def restore(self, state: Mapping[str, Array], seed: int) -> None:
        """Become the chooser that `state` came from."""
