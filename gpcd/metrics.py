"""Scores of predictions: accuracy, and the criteria that need only candidates. Higher is better."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpcd.losses import candidate_posterior, candidate_weights, set_likelihood_loss

__all__ = [
    "accuracy",
    "approximated_accuracy",
    "candidate_likelihood",
    "covering_rate",
    "vote_share",
]


def accuracy(logits: Tensor, y: Tensor) -> float | None:
    """The share of right predictions among graphs whose `y` is not -1; None if there are none."""
    known = y >= 0
    return _mean(logits.argmax(1)[known] == y[known]) if known.any() else None


def covering_rate(logits: Tensor, candidates: Tensor) -> float:
    """How often the predicted class is a candidate. It favours a class that is in most sets."""
    return _mean(_at_prediction(candidates, logits) > 0)


def vote_share(logits: Tensor, candidates: Tensor) -> float:
    """The predicted class's mean share of the votes, so that small sets count for more."""
    return _mean(_at_prediction(candidate_weights(candidates), logits))


def candidate_likelihood(logits: Tensor, candidates: Tensor) -> float:
    """The mean of `log Σ_{c ∈ S} p_c`."""
    return _mean(-set_likelihood_loss(logits, candidates, reduction="none"))


def approximated_accuracy(logits: Tensor, candidates: Tensor) -> float:
    """PLENCH's mean of `1[ŷ ∈ S] p_ŷ / Σ_{c ∈ S} p_c`. It rewards sharpness, right or wrong."""
    return _mean(_at_prediction(candidate_posterior(logits, candidates), logits))


CANDIDATE_CRITERIA: dict[str, Callable[[Tensor, Tensor], float]] = {
    criterion.__name__: criterion
    for criterion in (covering_rate, vote_share, candidate_likelihood, approximated_accuracy)
}


def per_class(logits: Tensor, y: Tensor, class_names: Sequence[str]) -> dict[str, Any] | None:
    """The confusion matrix (rows are true classes), and precision, recall and F1 by class."""
    known, classes = y >= 0, len(class_names)
    if not known.any():
        return None
    cells = y[known] * classes + logits.argmax(1)[known]
    confusion = torch.bincount(cells, minlength=classes**2).view(classes, classes)
    rows = zip(
        confusion.diag().tolist(), confusion.sum(0).tolist(), confusion.sum(1).tolist(), strict=True
    )
    scores = [
        {
            "support": true,
            "precision": hits / predicted if predicted else None,
            "recall": hits / true if true else None,
            "f1": 2 * hits / (true + predicted) if true + predicted else None,
        }
        for hits, predicted, true in rows
    ]
    return {"confusion": confusion.tolist(), "classes": dict(zip(class_names, scores, strict=True))}


def calibration_error(probabilities: Tensor, y: Tensor, bins: int = 10) -> float:
    """The gap between confidence and accuracy, averaged over equal-width bins by their size."""
    confidence, predicted = probabilities.double().max(1)
    slot = (confidence * bins).long().clamp_max(bins - 1)
    gaps = torch.bincount(slot, confidence - (predicted == y).double(), bins)
    return float(gaps.abs().sum() / len(y))


def _at_prediction(values: Tensor, logits: Tensor) -> Tensor:
    return values.gather(1, logits.argmax(1, keepdim=True))


def _mean(values: Tensor) -> float:
    return float(values.double().mean())
