"""DEER: distribution divergence-based graph contrast for partial labels (Gu et al. 2024)."""

from typing import Annotated

import torch
from annotated_types import Gt, Le
from torch import Tensor

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_weights
from gpcd.losses.base import log_probabilities
from gpcd.losses.contrastive import similarities, supervised_contrast, unit, view_contrast
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.prototypes import best_candidate, same_class
from gpcd.methods.parts.ranking import enough_hops
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.methods.parts.views import mixed_view
from gpcd.nn.network import mlp
from gpcd.settings import Count, NonNegative, Positive, Share

WARM_UP, DISAMBIGUATION = "warm-up", "disambiguation"


class DEER(Method):
    """Treats a graph's views as a distribution. Two graphs are positives if their pseudo-labels
    agree and their distributions are close. The classifier fits soft targets by squared error.

    Args:
        task: What the method is built for; the trainer supplies it.
        views: Views per graph. Only the first is trained on; all of them measure the distances.
        drop: The share of the nodes or edges that a view changes.
        quantile: The share of the agreeing pairs, closest first, that are positives.
        contrast_weight: The weight of the contrastive term.
        temperature: Its τ, after the warm-up.
        target_momentum: The decay of the soft targets, per epoch.
        warm_up: The share of the epochs in which targets are fixed, and a graph's only positive is
            its own view.
    """

    targets: Tensor
    _hops: int | None = None  # how far a view's subgraph is grown, on a GPU

    def __init__(
        self,
        task: Task,
        views: Count = 6,
        drop: Share = 0.1,
        quantile: Share = 0.7,
        contrast_weight: NonNegative = 0.1,
        temperature: Positive = 0.07,
        target_momentum: Annotated[float, Gt(0), Le(1)] = 0.9,
        warm_up: Share = 0.12,
    ) -> None:
        super().__init__(task)
        self.views, self.drop, self.quantile = views, drop, quantile
        self.contrast_weight, self.temperature = contrast_weight, temperature
        self.target_momentum = target_momentum
        self.min_epochs, self.phase = opening_epochs(warm_up, task.epochs), WARM_UP
        width = self.network.graph_width
        self.projection = mlp(width, width, width)
        self.register_buffer("targets", candidate_weights(task.candidates).float())

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.phase = WARM_UP if epoch < self.min_epochs else DISAMBIGUATION
        if self._hops is None and loader.store.device.type != "cpu":
            self._hops = max(map(enough_hops, loader))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """This also moves the targets."""
        features, view = self.embed(batch), self._view(batch)
        p = log_probabilities(self.network.head(features)).exp()
        pool = unit(self.projection(torch.cat([features, view])))
        targets, inside = self.targets[batch.sample_id], batch.candidates > 0
        if self.phase == WARM_UP:
            contrast = view_contrast(pool[: len(p)], pool[len(p) :])
        else:
            targets = candidate_weights((inside * p.detach()).lerp(targets, self.target_momentum))
            self.targets[batch.sample_id] = targets
            classes = best_candidate(targets, inside)
            positives = close_pairs(self._distances(batch, view), classes, self.quantile)
            contrast = supervised_contrast(pool, positives.repeat(1, 2), self.temperature)
        errors = (p - targets).square() * inside.any(1, keepdim=True)
        return {"mse": errors.mean(), "contrast": self.contrast_weight * contrast}

    def _view(self, batch: GraphBatch) -> Tensor:
        return mixed_view(batch, self.drop, self._hops).embed(self.network)

    @torch.no_grad()
    def _distances(self, batch: GraphBatch, first: Tensor) -> Tensor:
        others = [self._view(batch) for _ in range(self.views - 1)]
        return discrepancies(unit(torch.stack([first, *others], 1)))


def discrepancies(views: Tensor) -> Tensor:
    """The squared MMD `[B, B]` between the graphs' sets of `views` `[B, V, width]`.

    The kernel is `exp(-‖a - b‖² / η)`, with η the mean squared distance of distinct views.
    """
    graphs, count, _ = views.shape
    rows = views.flatten(0, 1)
    rows = rows - rows.mean(0)  # or rounding would swamp the distances of nearly parallel views
    products = similarities(rows, rows)
    squared = (products.diagonal() + products.diagonal()[:, None] - 2 * products).clamp_min(0)
    bandwidth = squared.sum() / max(len(rows) * (len(rows) - 1), 1)
    kernel = (-squared / bandwidth.clamp_min(1e-12)).exp()
    means = kernel.view(graphs, count, graphs, count).mean((1, 3))
    return (means.diagonal() + means.diagonal()[:, None] - (means + means.T)).clamp_min(0)


def close_pairs(distances: Tensor, classes: Tensor, quantile: float) -> Tensor:
    """`[B, B]`: the pairs of one class whose distance is within that quantile of all such pairs.

    A graph always pairs with itself. `classes` is a mask `[B, D]`.
    """
    own = torch.eye(len(classes), dtype=torch.bool, device=classes.device)
    agreeing = same_class(classes, classes) | own
    limit = distances.where(agreeing, torch.nan).nanquantile(quantile)
    return agreeing & (distances <= limit) | own
