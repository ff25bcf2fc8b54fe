"""Fitting the annotators' confusions, the class shares and the weight of a model's opinion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from scipy.optimize import minimize_scalar
from torch import Tensor

from gpcd.noise_model.annotator_ballots import Ballots, sum_by
from gpcd.noise_model.annotator_confusions import START_ACCURACY, Confusions

_ROUNDS, _TOLERANCE = 40, 1e-4
_TUNING_ROUNDS = (2, 8)
_STRENGTHS = {"accuracy_votes": (2.0, 8.0, 32.0, 128.0), "row_votes": (4.0, 16.0, 64.0, 256.0)}


@dataclass(frozen=True)
class Beliefs:
    """All that is held about N items apart from their votes.

    Attributes:
        opinion: `[N, D]`; a model's held-out log-probabilities, less the log of their mean.
        known: `[N]`; final answers, or -1.
        prior: `[D]`; stated class shares.
    """

    opinion: Tensor | None
    known: Tensor
    prior: Tensor | None


class Estimate(NamedTuple):
    """`posterior` `[N, D]` is as if ballots were independent, and without the item's own answer.

    `chances` `[B, D]` are the ballots' held-out likelihoods.
    """

    confusions: Confusions
    shares: Tensor
    weight: float
    posterior: Tensor
    chances: Tensor


def settled(posterior: Tensor, known: Tensor) -> Tensor:
    """`posterior` `[N, D]`, with certainty where `known` `[N]` is not -1."""
    answers = known[:, None] == torch.arange(posterior.size(1))
    return torch.where(known[:, None] >= 0, answers, posterior)


def estimate(ballots: Ballots, voices: int, classes: int, beliefs: Beliefs) -> Estimate:
    """Dawid and Skene's EM, in which each ballot is judged by its voice's other ballots.

    It raises `Σ_i log Σ_y softmax(log π + w opinion_i)_y Π_b P(ballot b | y)`. The strengths of
    shrinkage and w, in [0, 1], are those that make it largest. A known answer only takes the
    place of its item's posterior, among all the others. That is sound however the item was
    chosen, so long as the choice went by its votes and features.
    """
    keys = ballots.spread(ballots.voice) * classes + ballots.label
    cells, row = keys.unique(return_inverse=True)
    voted = ballots.per_item(torch.ones(len(ballots.item))) > 0
    chances = torch.full((len(row), classes), (1 - START_ACCURACY) / (classes - 1))
    chances.scatter_(1, ballots.label[:, None], START_ACCURACY)
    posterior = settled(ballots.per_item(ballots.mix(chances).log()).softmax(1), beliefs.known)
    shares = torch.full((classes,), 1 / classes) if beliefs.prior is None else beliefs.prior
    weight, strengths = 0.0, dict[str, float]()

    def logits(weight: float) -> Tensor:
        opinion = beliefs.opinion
        return shares.log() + (0 if opinion is None else weight * opinion)

    def misfit(evidence: Tensor, weight: float) -> float:
        joint = logits(weight).log_softmax(-1) + evidence
        return -float(joint.logsumexp(1).double().sum())

    def evidence_of(chances: Tensor) -> Tensor:
        return ballots.per_item(ballots.mix(chances).log())

    def misfit_with(name: str, value: float) -> float:
        tried = replace(confusions, **{name: value})  # type: ignore[arg-type]
        return misfit(evidence_of(tried.held_out(ballots, row, marked)), weight)

    for round_ in range(_ROUNDS):
        # Of a ballot's marks, one is the voice's real vote; each gets its chance of being that.
        marked = ballots.spread(posterior[ballots.item])
        if not ballots.single:
            marked *= ballots.share[:, None] * chances / ballots.spread(ballots.mix(chances))
        confusions = Confusions.tally(cells, sum_by(row, marked, len(cells)), voices, **strengths)
        if beliefs.prior is None:
            shares = (posterior[voted].sum(0) + 1) / (voted.sum() + classes)
        if round_ in _TUNING_ROUNDS:
            for name, values in _STRENGTHS.items():
                strengths[name] = min((misfit_with(name, value), value) for value in values)[1]
            confusions = replace(confusions, **strengths)  # type: ignore[arg-type]
        chances = confusions.held_out(ballots, row, marked)
        evidence = evidence_of(chances)
        if beliefs.opinion is not None and round_ % 4 == 0:
            weight = _least(lambda weight: misfit(evidence, weight))  # noqa: B023
        unaided = (logits(weight) + evidence).softmax(1)
        before, posterior = posterior, settled(unaided, beliefs.known)
        moved = (posterior - before)[voted].abs().sum(1).mean()
        if round_ > _TUNING_ROUNDS[-1] and moved < _TOLERANCE:
            break
    return Estimate(confusions, shares, weight, unaided, ballots.mix(chances))


def _least(misfit: Callable[[float], float]) -> float:
    inner = minimize_scalar(misfit, bounds=(0, 1), method="bounded", options={"xatol": 0.01}).x
    return float(min((0.0, inner, 1.0), key=misfit))
