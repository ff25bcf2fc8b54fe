"""Errors that all annotators make together, which lower confidences and change no label."""

import math

import torch
from torch import Tensor

from gpcd.labels.em import Estimate
from gpcd.labels.responses import Responses, sum_by

_LEAST_UNSEEN, _USUAL_UNSEEN, _MOST_UNSEEN = 0.05, 0.1, 0.2
_PER_SOURCE = 0.25  # of the unseen errors, which each further source leaves
_FULL_SHARING = 2 / 3
_UNSIGNED = 3 / 4  # of γ, since a plain count of votes overstates the sources
_MISFIT, _USUAL = 0.003, 0.03  # residual correlations: from shrinkage alone; of real crowds
_MOSTLY_OWN = 0.6  # the weight from which a response is not mostly a copy
_CELLS, _LIKELY = 4_000_000, 3  # responses × classes, and classes per item, that the test reads


def unseen_errors(posterior: Tensor, logits: Tensor | None, counted: float = 0.0) -> float:
    """The chance that one source is wrong in a way that nothing shows, from 0.05 to 0.2.

    It is 0.05, and half the share of items where held-out `logits` and the `posterior` differ:
    the less the items tell their classes, the less can be checked. Errors that are already
    `counted` are taken off. Without logits it is 0.1.
    """
    if logits is None:
        return _USUAL_UNSEEN
    differ = float((posterior.argmax(1) != logits.argmax(1)).float().mean())
    return max(min(_LEAST_UNSEEN + differ / 2, _MOST_UNSEEN) - counted, _LEAST_UNSEEN)


def with_unseen_errors(posterior: Tensor, sources: Tensor, chance: float) -> Tensor:
    """`(1 − ε) posterior + ε / D`, with `ε = chance / 4^(n − 1)` for an item with n `sources`.

    A model that learned from a source repeats its errors, so their agreement proves little.
    `sources` is `[N, 1]`, and 0 for an item without votes, which stays as it is.
    """
    unseen = chance * _PER_SOURCE ** (sources - 1).clamp_min(0) * (sources > 0)
    return posterior * (1 - unseen) + unseen / posterior.size(1)


def residual_correlation(responses: Responses, fit: Estimate) -> tuple[float, float]:
    """How alike two responses on an item are beyond its class, and the standard error of that.

    With residuals r_b = onehot(label) − C[source, y], it is `E_y Σ_{b ≠ b'} r_b · r_b'` over its
    largest possible value. The fit has absorbed most of the true correlation, so this only shows
    whether there is any. Responses with several marks are left out, and so are those that are
    discounted most for having copies.
    """
    classes = fit.posterior.size(1)
    stride = math.ceil(len(responses.item) * classes / _CELLS)
    item, source = responses.spread(responses.item), responses.spread(responses.source)
    independent = responses.spread(fit.weights >= fit.weights.median().clamp_max(_MOSTLY_OWN))
    read = (responses.share == 1) & independent & (item % stride == 0)
    used, item = item[read].unique(return_inverse=True)
    marks = torch.zeros(len(item), classes).scatter_(1, responses.label[read, None], 1)

    def pairs(values: Tensor) -> Tensor:
        return (sum_by(item, values, len(used)) ** 2 - sum_by(item, values**2, len(used))).sum(1)

    found, largest = torch.zeros(len(used)), torch.zeros(len(used))
    chances, likely = fit.posterior[used].topk(min(_LIKELY, classes), 1)
    for chance, truth in zip(chances.T, likely.T, strict=True):
        expected = fit.confusions.rows(source[read], truth[item])
        found += chance * pairs(marks - expected)
        largest += chance * pairs((expected * (1 - expected)).clamp_min(0).sqrt())
    return _ratio(found, largest)


def sharing_of(correlation: float, error: float) -> float:
    """γ, such that n sources count as n^(1 − γ): 0 if they err independently, and at most 2/3.

    An error that all sources share looks like the truth, so votes cannot show how large γ is.
    It rises to a size that suits real crowds as the residual correlation becomes significant,
    and to half of that where the votes are too few to rule one out.
    """
    error = math.hypot(error, _MISFIT)
    doubt = correlation / error + min(error / _USUAL, 1.25)
    return _FULL_SHARING * min(max((doubt - 0.5) / 1.5, 0), 1)


def effective_sources(
    responses: Responses, chances: Tensor, weights: Tensor, opinion: Tensor | None
) -> Tensor:
    """(Σ w s)² / Σ w s² per item, `[N, 1]`, for `weights` w `[B]` and strengths s.

    A strength is log(max / mean) of a row of `chances` `[B, D]`, so a spammer is no source. A
    model's `opinion` `[N, D]` is one: what misleads people often misleads it too.
    """
    strength = (chances.amax(1) / chances.mean(1)).log()
    total, squares = (
        responses.per_item(weights * strength),
        responses.per_item(weights * strength**2),
    )
    if opinion is not None:
        strength = opinion.log_softmax(1).amax(1) + math.log(opinion.size(1))
        total, squares = total + strength, squares + strength**2
    return (total**2 / squares.clamp_min(1e-12)).clamp_min(1)[:, None]


def unsigned_sharing(posterior: Tensor, counts: Tensor, confusion: Tensor) -> float:
    """γ for unsigned votes `counts` `[N, D]`, whose `posterior` `[N, D]` took them as independent.

    It comes from `residual_correlation`, with one `confusion` `[D, D]` for all annotators.
    """
    counts, confusion = counts.to(posterior), confusion.to(posterior)
    cast, alike = counts.sum(1, keepdim=True), (confusion**2).sum(1)
    pairs = (counts * (counts - 1)).sum(1, keepdim=True) + cast * (cast - 1) * alike
    found = (posterior * (pairs - 2 * (cast - 1) * counts @ confusion.T)).sum(1)
    largest = (posterior * cast * (cast - 1) * (1 - alike)).sum(1)
    return _UNSIGNED * sharing_of(*_ratio(found, largest))


def _ratio(found: Tensor, largest: Tensor) -> tuple[float, float]:
    if largest.sum() < 1e-6:
        return 0.0, math.inf
    return float(found.sum() / largest.sum()), float(found.norm() / largest.sum())
