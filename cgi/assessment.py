"""Whether a chooser is likely to help, by cross-validation on the held-out nodes."""

import copy
from dataclasses import dataclass

import numpy as np

from .chooser import Chooser, Examples
from .neighbourhood import Array


@dataclass(frozen=True)
class Assessment:
    """Of `nodes` held-out nodes, how many a chooser that had not seen them `fixed` and `broke`.

    After a fit to posteriors, these are the numbers that the posteriors expect.
    """

    nodes: int
    fixed: int
    broken: int

    @property
    def gain(self) -> float:
        """The estimated change in accuracy, from −1 to 1."""
        return (self.fixed - self.broken) / self.nodes

    @property
    def interval(self) -> tuple[float, float]:
        """A 95% interval for `gain`: Wald's, with half a node added to each of the four cells."""
        nodes = self.nodes + 2
        centre, changed = (self.fixed - self.broken) / nodes, (self.fixed + self.broken + 1) / nodes
        margin = 1.96 * ((changed - centre**2) / nodes) ** 0.5
        return max(centre - margin, -1.0), min(centre + margin, 1.0)

    @property
    def verdict(self) -> str:
        """`helps` or `harms` if the interval excludes 0, and otherwise `unclear`."""
        low, high = self.interval
        return "helps" if low > 0 else "harms" if high < 0 else "unclear"

    def __str__(self) -> str:
        advice = {"helps": "is likely to help", "harms": "is likely to harm"}
        low, high = self.interval
        return (
            f"CGI {advice.get(self.verdict, 'shows no clear gain')} on this graph: in "
            f"cross-validation on {self.nodes} held-out nodes it fixed {self.fixed} and broke "
            f"{self.broken} ({100 * self.gain:+.1f} points, 95% interval {100 * low:+.1f} to "
            f"{100 * high:+.1f})."
        )


def deal_folds(labels: Array, folds: int, seed: int) -> Array:
    """A fold for each label, with every class spread evenly, however small it is."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    return np.argsort(order) % folds


def assess(chooser: Chooser, examples: Examples, folds: int, seed: int) -> Assessment:
    """Predict each fold with a copy of `chooser` that was fitted to the others."""
    chosen, fold_of = examples.original.copy(), deal_folds(examples.labels, folds, seed)
    for fold in np.unique(fold_of):
        held = fold_of == fold
        rest, candidate = examples[~held], copy.copy(chooser)
        if candidate.shortage(rest) is None:
            candidate.fit(rest, seed)
            chosen[held] = candidate.predict(examples[held])
    changed = chosen != examples.original
    fixed, broken = (examples.chance(each)[changed].sum() for each in (chosen, examples.original))
    return Assessment(len(examples), round(float(fixed)), round(float(broken)))
