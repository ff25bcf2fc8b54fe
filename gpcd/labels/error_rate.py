"""How often a candidate set, or a single label, lacks the true class."""

import torch
from torch import Tensor

from gpcd.labels.annotations import certain
from gpcd.labels.calibration import Blend, log_likelihoods

LEAST_ERROR_RATE = 0.01  # of single labels, which would otherwise all be certain
_RATES = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.5, 0.6)
_NEEDED_GAIN = 3.0  # in log-likelihood; chance gives as much once in 140 times
_TIE, _CLEAR_RATE = 1.0, 0.1
_UNDECIDED = 0.1  # the share of small margins; logits without clusters have about twice as many
_LEAST_KAPPA = 0.25
_SPREAD = 3.0  # of the logits, at which the prior on their weight no longer matters
_MOST_VALUES = 100_000  # items times classes, that decide the rate


def with_error_rate(evidence: Tensor, rate: float) -> Tensor:
    """The `evidence` `[n, D]` of candidate sets, which is -inf outside them, if they may be wrong.

    A set S of k classes lacks the true class y with the chance ε, and is then any set of its size:

        P(S | y) ∝ 1 − ε for y in S, and ε k / (D − k) for the others.

    `evidence` only weighs a set's candidates against one another, so it is scaled to a mean of 1.
    """
    inside, classes = evidence.isfinite(), evidence.size(1)
    size = inside.sum(1, keepdim=True)
    evidence = evidence - evidence.logsumexp(1, keepdim=True) + size.log()
    # A candidate stays likelier than the other classes, however large the set is.
    rates = (0.9 * (classes - size) / classes).clamp_max(rate)
    return torch.where(
        inside, evidence + (1 - rates).log(), (rates * size / (classes - size)).log()
    )


def fit_error_rate(
    logits: Tensor, evidence: Tensor, answers: Tensor, least: float
) -> tuple[float, float]:
    """The rate under which held-out `logits` `[n, D]` explain the labels best; its posterior mean.

    The first is `least`, unless another is clearly likelier. Wrong labels look like labels that are
    hard to predict, except where the classifier is surest. If the logits form clear clusters, it is
    equally sure everywhere, and the likelihood is flat up to the true rate. The clusters are then
    taken for the classes, and the largest rate that fits is chosen.

    Args:
        evidence: `[n, D]`; as for `with_error_rate`.
        answers: `[n]`; final answers, or -1.
    """
    rows = slice(None, None, logits.numel() // _MOST_VALUES + 1)
    logits = logits[rows] - logits[rows].mean(1, keepdim=True)
    logits *= _SPREAD / logits.std().clamp_min(1e-6)
    ruled_out = certain(torch.ones_like(logits), answers[rows]).log()
    tried = {rate: with_error_rate(evidence[rows], rate) + ruled_out for rate in (least, *_RATES)}
    scores = {
        rate: float(log_likelihoods(Blend.fit([logits], each)([logits]), each).sum())
        for rate, each in tried.items()
        if each.amax(1).isfinite().all()  # else an answer lies outside its candidates
    }
    best, least = max(scores, key=scores.__getitem__), min(scores)
    largest = max(rate for rate, score in scores.items() if score > scores[best] - _TIE)
    rates, found = torch.tensor(sorted(scores.items())).T
    widths = rates.diff(prepend=rates[:1]) + rates.diff(append=rates[-1:]) + 1e-6  # a flat prior
    mean = float((found + widths.log()).softmax(0) @ rates)
    if largest >= _CLEAR_RATE and _clustered(logits, tried[least].softmax(1)):
        return largest, mean
    return best if scores[best] > scores[least] + _NEEDED_GAIN else least, mean


def _clustered(logits: Tensor, shares: Tensor) -> bool:
    """Whether few items lie near a boundary, and the labels' `shares` agree with the clusters.

    Agreement is measured by Cohen's κ, so that one large class does not count as agreement.
    """
    top, label = logits.topk(2)
    margins, label = top[:, 0] - top[:, 1], label[:, :1]
    agreement, chance = shares.gather(1, label).mean(), shares.mean(0)[label].mean()
    undecided = (margins <= margins.median() / 3).float().mean()
    return bool(undecided < _UNDECIDED and agreement - chance > _LEAST_KAPPA * (1 - chance))
