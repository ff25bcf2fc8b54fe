"""Scores of predictions: accuracy, and the criteria that need only candidates. Higher is better."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpcd.losses import candidate_posterior, candidate_weights, set_likelihood_loss

__all__ = ["approximated_accuracy", "candidate_likelihood", "covering_rate", "vote_share"]


def accuracy(logits: Tensor, y: Tensor) -> float | None:
    """The share of right predictions among graphs whose `y` is not -1; None if there are none."""
    known = y >= 0
    return _mean(logits.argmax(1)[known] == y[known]) if known.any() else None


def covering_rate(logits: Tensor, candidates: Tensor) -> float:
    """How often the predicted class is a candidate. It favours a class that is in most sets.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    return _mean(_at_prediction(candidates, logits) > 0)


def vote_share(logits: Tensor, candidates: Tensor) -> float:
    """The predicted class's mean share of the votes, so that small sets count for more.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    return _mean(_at_prediction(candidate_weights(candidates), logits))


def candidate_likelihood(logits: Tensor, candidates: Tensor) -> float:
    """The mean of `log Σ_{c ∈ S} p_c`.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    return _mean(-set_likelihood_loss(logits, candidates, reduction="none"))


def approximated_accuracy(logits: Tensor, candidates: Tensor) -> float:
    """PLENCH's mean of `1[ŷ ∈ S] p_ŷ / Σ_{c ∈ S} p_c`. It rewards sharpness, right or wrong.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    return _mean(_at_prediction(candidate_posterior(logits, candidates), logits))


CANDIDATE_CRITERIA: dict[str, Callable[[Tensor, Tensor], float]] = {
    criterion.__name__: criterion
    for criterion in (covering_rate, vote_share, candidate_likelihood, approximated_accuracy)
}


def per_class(logits: Tensor, y: Tensor, class_names: Sequence[str]) -> dict[str, Any] | None:
    """The confusion matrix (rows are true classes), and precision, recall and F1 by class."""
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    if not (known := y >= 0).any():
        return None
    pairs, labels = (y[known].cpu(), logits.argmax(1)[known].cpu()), range(len(class_names))
    columns = precision_recall_fscore_support(*pairs, labels=labels, zero_division=math.nan)
    keys, classes = ("precision", "recall", "f1", "support"), {}
    for name, *row in zip(class_names, *(column.tolist() for column in columns), strict=True):
        classes[name] = {k: None if math.isnan(v) else v for k, v in zip(keys, row, strict=True)}
    return {"confusion": confusion_matrix(*pairs, labels=labels).tolist(), "classes": classes}


def class_balanced(logits: Tensor, y: Tensor) -> dict[str, float | None]:
    """`auc`, `average_precision` and `balanced_accuracy`, as means over the classes in `y`.

    With two classes, the average precision is that of the rarer. All are None with only one.
    """
    from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

    present, counts = y.unique(return_counts=True)
    if len(present) < 2:
        return dict.fromkeys(("auc", "average_precision", "balanced_accuracy"))
    ranked = present if logits.size(1) > 2 else present.flip(0)[counts.flip(0).argmin()][None]
    pairs = (y[:, None] == ranked).numpy(), logits.double().log_softmax(1)[:, ranked].numpy()
    recall = recall_score(y, logits.argmax(1), labels=present, average="macro")
    return {
        "auc": float(roc_auc_score(*pairs)),
        "average_precision": float(average_precision_score(*pairs)),
        "balanced_accuracy": float(recall),
    }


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
