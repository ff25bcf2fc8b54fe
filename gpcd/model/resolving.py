"""The likeliest true labels of the graphs that a method was fitted on.

A network partly memorises its training graphs' candidates. Combining its opinion of such a graph
with the same candidates counts them twice: it repeats their errors, and is too sure of them.
So each training graph is judged by a model that never saw it.
"""

import logging
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import torch
from annotated_types import Ge
from scipy.optimize import minimize_scalar
from torch import Tensor

from gpcd.data.dataset import TRAIN
from gpcd.losses import set_likelihood_loss
from gpcd.model.fitting import Fitted, Plan, fit
from gpcd.model.problem import Problem
from gpcd.system.seeding import derive_seed, generator

Folds = Literal[0] | Annotated[int, Ge(2)]
_SCALES = (0.01, 2.0)
_log = logging.getLogger(__name__)


def out_of_fold_logits(fitted: Fitted, problem: Problem, plan: Plan, folder: Path | None) -> Tensor:
    """`fitted.logits` `[G, D]`, with each training graph's from a model trained without its fold.

    A fold's model trains for at most as many epochs as `fitted` kept, and selects one of them in
    the same way: a converged network can still diverge late. The logits of all graphs with
    candidates are then multiplied by `likeliest_scale`. With 0 folds nothing is changed.
    """
    train, logits = problem.part(TRAIN), fitted.logits.clone()
    folds, seed, device = min(plan.folds, len(train)), plan.seed, plan.device
    quiet = replace(plan.trainer, progress=False, tensorboard=False)
    if folds < 2:
        return logits
    fold_of = torch.randperm(len(train), generator=generator(seed, "folds")) % folds
    for fold in range(folds):
        if plan.trainer.progress:
            _log.info("Resolving labels: fold %d of %d", fold + 1, folds)
        left_out = train[fold_of == fold]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the main fit has given them
            unseen = fit(
                problem.without(left_out),
                replace(plan, trainer=quiet, seed=derive_seed(seed, "fold", fold)),
                folder and folder / f"fold{fold + 1}",
                stop_after=fitted.result.best_epoch,
            )
        logits[left_out] = unseen.logits[left_out]
    candidates = problem.candidates[train].to(device)
    evidence = fitted.method.resolve(torch.zeros(candidates.shape, device=device), candidates)
    logits[problem.candidates.any(1)] *= likeliest_scale(logits[train], evidence.cpu().log())
    return logits


def likeliest_scale(logits: Tensor, evidence: Tensor) -> float:
    """Temperature scaling without true labels: the t that makes the candidates likeliest.

    It maximises `Σ log Σ_y softmax(t z)_y P(S | y)`, for logits z `[n, D]` and `evidence` `[n, D]`,
    which is `log P(S | y)` up to a constant per graph.
    """

    def misfit(scale: float) -> float:
        return float(set_likelihood_loss(scale * logits.double(), evidence.isfinite(), evidence))

    return float(minimize_scalar(misfit, bounds=_SCALES, method="bounded").x)
