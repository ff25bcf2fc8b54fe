"""Ridge regression inside an EM whose E-step predicts each group without its own labels."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from gpcd.ensemble.folds import Folds
from gpcd.system.progress import progress

_ROUNDS = 10
_MOST_LEVERAGE = 0.999


class Linear(NamedTuple):
    """Logits `features @ weight + bias`, with `weight` `[F, D]` and `bias` `[D]`."""

    weight: Tensor
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        return torch.addmm(self.bias, features, self.weight)


def fit_ridge(
    features: Tensor, evidence: Tensor, ridge: float, groups: Tensor, gram: Tensor | None = None
) -> tuple[Linear, Tensor]:
    """A classifier on `features` Φ `[n, F]`, and its leave-one-group-out logits `[n, D]`.

    With posteriors Q and their mean π, each round regresses `Y = (Q - π) / sqrt(π)`, whose
    scaling keeps rare classes from being shrunk away. For the smoother
    `H = Φ (ΦᵀΦ + ridge I)⁻¹ Φᵀ`, the items of a group g are predicted without it as
    `z_g = (I - H_gg)⁻¹ ((H Y)_g - H_gg Y_g)`. Then `Q ∝ π exp(T z + evidence)`, and T takes one
    step towards the likeliest value.

    An item's evidence still returns to it faintly, through the others' posteriors. So use
    `held_out_logits` to choose settings or to state a confidence.

    Args:
        features: Best centred, with rows of mean squared length 1.
        groups: `[n]`, whole numbers, on the CPU.
        gram: `ΦᵀΦ`, if it is known.
    """
    gram = features.T @ features if gram is None else gram
    identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    root = torch.linalg.cholesky(gram + ridge * identity).T
    basis = torch.linalg.solve_triangular(root, features, upper=True, left=False)
    leverage = basis.norm(dim=1, keepdim=True).square().clamp_max(_MOST_LEVERAGE)
    by_size = (rows.to(basis.device) for rows in _by_size(groups))
    blocks = [(rows, _left_out(basis[rows])) for rows in by_size]
    posterior, sharpness = evidence.softmax(1), evidence.new_ones(())
    for _ in range(_ROUNDS):
        shares = (posterior.sum(0) + 1) / (len(posterior) + posterior.size(1))
        targets = (posterior - shares) / shares.sqrt()
        coefficients = basis.T @ targets
        scores = (basis @ coefficients - leverage * targets) / (1 - leverage)
        for rows, predict in blocks:
            scores[rows] = predict(coefficients, targets[rows])
        spread = scores.square().mean().sqrt().clamp_min(1e-6)
        sharpness = _likelier(sharpness, scores / spread, shares.log(), evidence)
        logits = sharpness / spread * scores + shares.log()
        posterior = (logits + evidence).softmax(1)
    weight = torch.linalg.solve_triangular(root, coefficients, upper=True)
    return Linear(sharpness / spread * weight, shares.log()), logits


def held_out_logits(
    features: Tensor, evidence: Tensor, ridge: float, folds: Folds, count: int
) -> Tensor:
    """Each item's logits `[n, D]` from a `fit_ridge` that never saw its fold, of `count` folds."""
    logits, gram, fold_of = torch.zeros_like(evidence), features.T @ features, folds.cut(count)
    for fold in progress(fold_of.unique().tolist(), "Fitting a kernel"):
        out = fold_of == fold
        unseen, groups = features[out], folds.groups[~out]
        linear, _ = fit_ridge(
            features[~out], evidence[~out], ridge, groups, gram - unseen.T @ unseen
        )
        logits[out] = linear(unseen)
    return logits


def _by_size(groups: Tensor) -> Iterator[Tensor]:
    """For each size s above 1, the rows `[g, s]` of the g groups that have it."""
    _, group, sizes = groups.unique(return_inverse=True, return_counts=True)
    order = group.argsort(stable=True)
    for size in sizes[sizes > 1].unique().tolist():
        yield order[sizes[group[order]] == size].view(-1, size)


def _left_out(basis: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    """For blocks B `[g, s, F]` with `H_gg = B Bᵀ`, the map from coefficients and `Y_g` to `z_g`.

    `(I - B Bᵀ)⁻¹ B` equals `B (I - Bᵀ B)⁻¹`, so the smaller of the two matrices is inverted.
    """
    small = basis.size(1) <= basis.size(2)
    values, vectors = torch.linalg.eigh(basis @ basis.mT if small else basis.mT @ basis)
    inverse = vectors / (1 - values.clamp_max(_MOST_LEVERAGE))[:, None] @ vectors.mT
    if not small:
        return lambda weights, targets: basis @ (inverse @ (weights - basis.mT @ targets))
    own = basis @ basis.mT
    return lambda weights, targets: inverse @ (basis @ weights - own @ targets)


def _likelier(sharpness: Tensor, scores: Tensor, bias: Tensor, evidence: Tensor) -> Tensor:
    """A damped Newton step on `Σ log Σ_y softmax(T z + b)_y exp(evidence_y)`, in T."""

    def moments(logits: Tensor) -> tuple[Tensor, Tensor]:
        weighted = logits.softmax(1) * scores
        mean = weighted.sum(1)
        return mean.sum(), (weighted * scores).sum() - mean.square().sum()

    logits = sharpness * scores + bias
    (expected, variance), (observed, left) = moments(logits), moments(logits + evidence)
    curvature = torch.maximum(variance - left, 0.1 * variance).clamp_min(1e-6)
    return (sharpness + (observed - expected) / curvature).clamp(sharpness / 2, sharpness * 2)
