"""Fitting the members in turn, and then their blend, the prediction sets and the label model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpcd.data.dataset import VAL
from gpcd.ensemble.ensemble import Ensemble
from gpcd.ensemble.items import Items
from gpcd.ensemble.member import Member, MemberFit, Problem
from gpcd.ensemble.sets import Conformal
from gpcd.labels.annotations import Annotations, certain
from gpcd.labels.calibration import Blend, log_likelihoods

FEWEST_ITEMS, FEWEST_PER_CLASS = 20, 4  # either is enough to calibrate on
_NEEDED_GAIN = 2.0  # in the validation items' log-likelihood, for a member to be worth its folds
_ENOUGH_TRUE_LABELS = 100  # among the validation items, to calibrate sets on those alone


class EnsembleFit(NamedTuple):
    """An ensemble, and how it came about.

    Attributes:
        logits: `[N, D]`; what it predicts for the items of the problem.
        fits: Each member's, by name.
        unused: The names of the members that added nothing, and so were not cross-fitted.
        problem: With the label model that the last member informed.
    """

    ensemble: Ensemble
    logits: Tensor
    fits: dict[str, MemberFit]
    unused: list[str]
    problem: Problem


def fit_ensemble(
    members: Sequence[Member],
    inputs: Any,
    problem: Problem,
    annotations: Annotations,
    keys: Tensor,
    *,
    calibrate: bool = True,
    skip_useless: bool = False,
    reads_truth: bool = True,
) -> EnsembleFit:
    """Fit each member to the evidence that the earlier ones have helped to estimate.

    Args:
        annotations: The labels of all N items. Those that `problem` hides reach only the last fit
            of the label model, which changes no prediction.
        keys: `[N]`; whole numbers by which `Ensemble.resolve` will recognise the items.
        calibrate: If false, the one member's logits are the ensemble's as they are.
        skip_useless: Leave out a member that adds nothing on the items that it covers, and save
            the cost of cross-fitting it.
        reads_truth: Whether the validation items' true labels may calibrate the sets.
    """
    if (rough := members[0].pilot(inputs, problem)) is not None:
        problem = problem.informed(rough)
    fits, useful = dict[str, MemberFit](), dict[str, MemberFit]()
    for member in members:
        fit = fits[member.name] = member.fit(inputs, problem)
        if skip_useless and useful and not _adds(fit, [*useful.values()], problem):
            continue
        if fit.cross_fit is not None:
            fit = fits[member.name] = fit.cross_fit()
        useful[member.name] = fit
        blend, held_out, complete = _blended([*useful.values()], problem)
        if complete:  # knowing how often labels are wrong, the blend can be surer than they are
            problem = problem.informed(held_out)
            blend, held_out, _ = _blended([*useful.values()], problem)
        problem = replace(problem, teacher=fit.refit or problem.teacher)

    covered = _covered([*useful.values()], problem)
    if not calibrate:
        blend = Blend(torch.ones(1), torch.zeros_like(blend.bias))
    weights = dict(zip(useful, blend.weights.tolist(), strict=True))
    blend = blend._replace(weights=torch.tensor([weights.get(name, 0.0) for name in fits]))
    logits = blend([fit.logits for fit in fits.values()])
    held_out = torch.where(annotations.voted[:, None] | calibrate, held_out, logits)
    held_out = held_out if complete or calibrate else logits
    posterior = problem.labels.trusting.fitted_posterior(problem.annotations, held_out)
    unseen = blend([fit.held_out for fit in fits.values()])
    judged = problem if reads_truth else replace(problem, val_y=torch.full_like(problem.val_y, -1))
    ensemble = Ensemble(
        {name: fit.predictor for name, fit in fits.items()},
        blend,
        problem.labels,
        _conformal(unseen, posterior, covered, judged),
        None,
    )
    items = Items(
        keys, problem.annotations, held_out, posterior, complete, ensemble.profile(inputs)
    )
    ensemble, seen = replace(ensemble, items=items), problem.annotations
    same = annotations.candidates.equal(seen.candidates) and annotations.answers.equal(seen.answers)
    ensemble = ensemble.taught() if same else ensemble.update(annotations)
    return EnsembleFit(ensemble, logits, fits, [n for n in fits if n not in useful], problem)


def _covered(fits: Sequence[MemberFit], problem: Problem) -> Tensor:
    """The labelled items for which all of `fits` have held-out logits, `[N]`."""
    return torch.stack([problem.annotations.labelled, *(fit.covered for fit in fits)]).all(0)


def _blended(fits: Sequence[MemberFit], problem: Problem) -> tuple[Blend, Tensor, bool]:
    """The blend, its logits `[N, D]`, and whether those are calibrated and all held out.

    An item that the last member does not cover gets the blend of the earlier members.
    """
    covered, members = _covered(fits, problem), [fit.held_out for fit in fits]
    classes = problem.evidence.size(1)
    blend = Blend(torch.full((len(fits),), 1 / len(fits)), torch.zeros(classes))
    if complete := int(covered.sum()) >= min(FEWEST_ITEMS, FEWEST_PER_CLASS * classes):
        blend = Blend.fit([logits[covered] for logits in members], problem.evidence[covered])
    held_out, seen = blend(members), problem.annotations.labelled & ~covered
    if seen.any() and len(fits) > 1:
        _, earlier, complete = _blended(fits[:-1], problem)
        return blend, torch.where(seen[:, None], earlier, held_out), complete
    return blend, held_out, complete and not seen.any()


def _adds(fit: MemberFit, earlier: Sequence[MemberFit], problem: Problem) -> bool:
    """Whether the labels that `fit` covers are clearly likelier with it, or too few to tell."""
    covered = _covered([*earlier, fit], problem)
    evidence, members = problem.evidence[covered], [each.held_out[covered] for each in earlier]

    def likelihood(members: list[Tensor]) -> Tensor:
        return log_likelihoods(Blend.fit(members, evidence)(members), evidence).sum()

    if len(evidence) < FEWEST_ITEMS:
        return True
    return bool(likelihood([*members, fit.held_out[covered]]) > likelihood(members) + _NEEDED_GAIN)


def _conformal(
    held_out: Tensor, posterior: Tensor, covered: Tensor, problem: Problem
) -> Conformal | None:
    """On the validation items if enough of them, and all, have true labels; else on posteriors."""
    val, known = problem.part(VAL), problem.val_y >= 0
    posterior = certain(posterior, problem.annotations.answers)
    posterior[val] = certain(posterior[val], problem.val_y)
    enough = len(val) >= _ENOUGH_TRUE_LABELS and known.all()
    rows = val if enough else covered.index_fill(0, val[known], True).nonzero().flatten()
    return Conformal.fit(held_out[rows].softmax(1), posterior[rows]) if len(rows) else None
