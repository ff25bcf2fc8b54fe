"""The likeliest true labels of the graphs that a method was fitted on.

A network partly memorises its training graphs' candidates. Combining its opinion of such a graph
with the same candidates counts them twice: it repeats their errors, and is too sure of them.
So each training graph is judged by a model that never saw it.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import torch
from annotated_types import Ge
from scipy.optimize import minimize_scalar
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN
from gpcd.losses import set_likelihood_loss
from gpcd.model.design import Design
from gpcd.model.fitting import Fitted, Problem, fit
from gpcd.system.seeding import derive_seed, generator
from gpcd.training import Trainer

Folds = Literal[0] | Annotated[int, Ge(2)]
_SCALES = (0.01, 2.0)


def out_of_fold_logits(
    fitted: Fitted,
    problem: Problem,
    design: Design,
    trainer: Trainer,
    seed: int,
    device: torch.device,
    *,
    folds: int,
    folder: Path | None = None,
) -> Tensor:
    """`fitted.logits` `[G, D]`, with each training graph's from a model trained without its fold.

    A fold's model trains for at most as many epochs as `fitted` kept, and selects one of them in
    the same way: a converged network can still diverge late. The logits of all graphs with
    candidates are then multiplied by `likeliest_scale`. With 0 folds nothing is changed.

    Args:
        folder: Where the folds keep their checkpoints.
    """
    train, logits = (problem.splits == TRAIN).nonzero().flatten(), fitted.logits.clone()
    folds, known = min(folds, len(train)), problem.knowledge
    if folds < 2:
        return logits
    fold_of = torch.randperm(len(train), generator=generator(seed, "folds")) % folds
    for fold in range(folds):
        if trainer.progress:
            print(f"Resolving labels: fold {fold + 1} of {folds}", file=sys.stderr)
        left_out, revealed = train[fold_of == fold], known.true_labels
        rest = replace(
            problem,
            splits=problem.splits.index_fill(0, left_out, TEST),
            knowledge=replace(
                known, true_labels=None if revealed is None else revealed[fold_of != fold]
            ),
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)  # the main fit has given them
            unseen = fit(
                rest,
                design,
                replace(trainer, progress=False, tensorboard=False),
                derive_seed(seed, "fold", fold),
                device,
                folder=None if folder is None else folder / f"fold{fold + 1}",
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


def resolve(
    fitted: Fitted, problem: Problem, logits: Tensor, candidates: Tensor, device: torch.device
) -> Tensor:
    """P(class | graph, candidates) `[G, D]`. A revealed true label is certain."""
    resolved = fitted.method.resolve(logits.to(device), candidates.to(device)).cpu()
    labels = revealed_labels(problem)[:, None]
    return torch.where(labels >= 0, labels == torch.arange(resolved.size(1)), resolved)


def revealed_labels(problem: Problem) -> Tensor:
    """The true classes `[G]` that training was given, and -1 for the other graphs."""
    labels = torch.full((len(problem.splits),), -1)
    if problem.knowledge.true_labels is not None:
        labels[problem.splits == TRAIN] = problem.knowledge.true_labels
    return labels
