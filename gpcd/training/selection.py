"""Scoring a model on held-out graphs, and choosing the criterion that selects an epoch."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from gpcd.errors import UserError
from gpcd.graphs import Loader
from gpcd.methods import Method
from gpcd.metrics import CANDIDATE_CRITERIA, accuracy

Selection = Literal[
    "auto",
    "accuracy",
    "candidates",
    "covering_rate",
    "vote_share",
    "candidate_likelihood",
    "approximated_accuracy",
    "last",
]
BEST_WITHOUT_TRUTH = "vote_share"  # see docs/own-graphs.md for the measurement
_ENOUGH_TRUE_LABELS = 100


@dataclass(frozen=True)
class Holdout:
    """Graphs to score a model on, and their true classes `[n]` (-1 where unknown), if any."""

    loader: Loader
    y: Tensor | None = None

    def scores(self, method: Method) -> dict[str, float]:
        """Every criterion that these graphs allow."""
        logits, candidates = method.logits(self.loader), self.loader.candidates
        labelled, scores = candidates.sum(1) > 0, {}
        if self.y is not None and (right := accuracy(logits, self.y)) is not None:
            scores["accuracy"] = right
        if labelled.any():
            for name, criterion in CANDIDATE_CRITERIA.items():
                scores[name] = criterion(logits[labelled], candidates[labelled])
        return scores


def choose_criterion(selection: Selection, val: Holdout | None) -> str:
    """`auto` is accuracy if all validation graphs, or at least 100, have a true label."""
    graphs = 0 if val is None else len(val.loader.graphs)
    known = 0 if val is None or val.y is None else int((val.y >= 0).sum())
    if selection == "auto":
        enough = known >= min(graphs, _ENOUGH_TRUE_LABELS)
        selection = "last" if graphs == 0 else "accuracy" if enough else "candidates"
    if selection == "accuracy" and known == 0:
        raise UserError(
            "trainer.selection=accuracy needs validation graphs with true labels, and there are "
            "none. Use trainer.selection=candidates."
        )
    if selection not in ("accuracy", "last") and (val is None or not val.loader.candidates.any()):
        raise UserError(
            f"trainer.selection={selection} needs validation graphs with candidates, and there "
            "are none. Set some aside, or use trainer.selection=last."
        )
    return BEST_WITHOUT_TRUTH if selection == "candidates" else selection
