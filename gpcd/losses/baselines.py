"""The simple losses that every comparison needs: CC, majority vote, PRODEN and LWS.

Except in the majority vote, only whether a count is positive matters. A graph without
candidates costs 0.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpcd.losses.base import Reduction, counts_like, precise, reduce
from gpcd.losses.likelihood import candidate_posterior, set_likelihood_loss
from gpcd.losses.paper import candidate_cross_entropy


def cc_loss(logits: Tensor, candidates: Tensor, reduction: Reduction = "mean") -> Tensor:
    """CC (Feng et al. 2020): `-log Σ_{c∈S} p_c`, for the candidates S and `p = softmax(logits)`.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.

    Examples:
        >>> import torch
        >>> logits = torch.zeros(1, 4)  # each class has the probability 1/4
        >>> cc_loss(logits, torch.tensor([[1, 1, 0, 0]]))  # -log(1/2)
        tensor(0.6931)
    """
    return set_likelihood_loss(logits, candidates, reduction=reduction)


def leaders(candidates: Tensor) -> Tensor:
    """The classes with the most votes, `[B, D]`, bool. A row without votes has none."""
    counts = precise(candidates)
    return (counts == counts.amax(-1, keepdim=True)) & (counts > 0)


def majority_vote_loss(logits: Tensor, candidates: Tensor, reduction: Reduction = "mean") -> Tensor:
    """Cross-entropy on the class with the most votes. Tied classes share the target equally.

    Args:
        logits: `[B, D]`.
        candidates: `[B, D]`. With one vote for each candidate this is `candidate_cross_entropy`.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
    """
    return candidate_cross_entropy(logits, leaders(counts_like(candidates, logits)), reduction)


def proden_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """PRODEN's w `[B, D]`: p renormalised over the candidates, without gradient.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    return candidate_posterior(logits.detach(), candidates) * (candidates > 0)


def proden_loss(
    logits: Tensor,
    candidates: Tensor,
    weights: Tensor | None = None,
    reduction: Reduction = "mean",
) -> Tensor:
    """PRODEN (Lv et al. 2020): `-Σ_{c∈S} w_c log p_c`, with w scaled to sum to 1 over S.

    Args:
        logits: `[B, D]`.
        candidates: S, `[B, D]`.
        weights: w, `[B, D]`, kept from each graph's previous step; see `proden_weights`. By default
            w comes from these logits, which gives the gradient of CC.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
    """
    inside = counts_like(candidates, logits) > 0
    weights = proden_weights(logits, inside) if weights is None else weights.detach()
    return candidate_cross_entropy(logits, counts_like(weights, logits) * inside, reduction)


def lws_weights(logits: Tensor, candidates: Tensor) -> Tensor:
    """LWS's w `[B, D]`: p renormalised inside S and, separately, outside it. No gradient.

    Args:
        logits: The predictions before the softmax, `[B, D]`.
        candidates: `[B, D]`; the votes for each class, or a bool mask.
    """
    inside = counts_like(candidates, logits) > 0
    return proden_weights(logits, inside) + proden_weights(logits, ~inside)


def lws_loss(
    logits: Tensor,
    candidates: Tensor,
    weights: Tensor | None = None,
    leverage: float = 2.0,
    reduction: Reduction = "mean",
    *,
    logistic: bool = False,
) -> Tensor:
    """LWS (Wen et al. 2021): `Σ_{c∈S} w_c σ(-f_c) + β Σ_{c∉S} w_c σ(f_c)`.

    Args:
        logits: f, `[B, D]`.
        candidates: S, `[B, D]`.
        weights: w, `[B, D]`, kept from each graph's previous step; see `lws_weights`. By default w
            comes from these logits.
        leverage: β, the weight of the non-candidates.
        reduction: `mean` or `sum` over the graphs, or `none` for each graph's loss, `[B]`.
        logistic: Use `log(1 + e^z)` in place of σ(z). σ has no gradient on a confident mistake, so
            a model that starts by predicting the commonest class can stay there.
    """
    if not leverage >= 0:
        raise ValueError(f"leverage={leverage} must not be negative. The paper uses 1 or 2.")
    inside, logits = counts_like(candidates, logits) > 0, precise(logits)
    weights = lws_weights(logits, inside) if weights is None else weights.detach()
    cost = F.softplus if logistic else torch.sigmoid
    costs = torch.where(inside, cost(-logits), leverage * cost(logits))
    return reduce((counts_like(weights, logits) * costs).sum(-1) * inside.any(-1), reduction)
