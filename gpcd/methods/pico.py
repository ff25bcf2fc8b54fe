"""PiCO: contrastive label disambiguation (Wang et al. 2022)."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_cross_entropy, candidate_weights
from gpcd.losses.contrastive import supervised_contrast, unit
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.prototypes import Prototypes, best_candidate, same_class
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.methods.parts.views import drop_edges, drop_features
from gpcd.nn import encode
from gpcd.nn.network import mlp
from gpcd.settings import Count, NonNegative, Positive, Share

WARM_UP, DISAMBIGUATION = "warm-up", "disambiguation"


class PiCO(Method):
    """Contrast gathers the graphs of one predicted class, and the nearest prototype among a
    graph's candidates slowly sharpens its soft target.

    The query q is the graph itself. The key k is a momentum copy's embedding of a view with
    edges and feature entries dropped.

    Args:
        task: What the method is built for; the trainer supplies it.
        contrast_weight: The weight of the contrastive term.
        temperature: Its τ.
        projection_width: The width of q and k.
        queue_size: How many past keys are kept.
        key_momentum: The decay of the momentum copy.
        prototype_momentum: The decay of the prototypes, per graph.
        target_momentum: φ in the first epoch.
        final_target_momentum: The value towards which φ falls linearly.
        drop: The share of edges, and of feature entries, that the key's view loses.
        warm_up: The share of the epochs in which targets are fixed, and a query's only positive is
            its own key.
    """

    targets: Tensor
    queue: Tensor
    queue_classes: Tensor
    queue_filled: Tensor

    def __init__(
        self,
        task: Task,
        contrast_weight: NonNegative = 0.5,
        temperature: Positive = 0.07,
        projection_width: Count = 128,
        queue_size: Count = 1024,
        key_momentum: Share = 0.99,
        prototype_momentum: Share = 0.99,
        target_momentum: Share = 0.95,
        final_target_momentum: Share = 0.8,
        drop: Share = 0.15,
        warm_up: Share = 0.04,
    ) -> None:
        super().__init__(task)
        self.contrast_weight, self.temperature = contrast_weight, temperature
        self.key_momentum, self.drop = key_momentum, drop
        self.momentum_range = target_momentum, final_target_momentum
        self.min_epochs = opening_epochs(warm_up, task.epochs)
        self._enter(0)

        width, classes = self.network.graph_width, task.num_classes
        self.projection = mlp(width, projection_width, width)
        self.key_encoder = deepcopy(self.network.encoder).requires_grad_(False)
        self.key_projection = deepcopy(self.projection).requires_grad_(False)
        self.prototypes = Prototypes(classes, projection_width, prototype_momentum)
        self.register_buffer("targets", candidate_weights(task.candidates).float())
        self.register_buffer("queue", torch.zeros(queue_size, projection_width))
        self.register_buffer("queue_classes", torch.zeros(queue_size, classes, dtype=torch.bool))
        self.register_buffer("queue_filled", torch.zeros(queue_size, dtype=torch.bool))

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self._enter(epoch)

    def _enter(self, epoch: int) -> None:
        first, last = self.momentum_range
        self.target_momentum = first + (last - first) * epoch / self.task.epochs
        self.phase = WARM_UP if epoch < self.min_epochs else DISAMBIGUATION

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """As in the source, this also moves the targets, the prototypes and the queue."""
        features, keys = self.embed(batch), self._keys(batch)
        logits, queries = self.network.head(features), unit(self.projection(features))
        predicted = best_candidate(logits, batch.candidates)
        targets = self.targets[batch.sample_id]
        if self.phase == DISAMBIGUATION:
            nearest = best_candidate(self.prototypes(queries), batch.candidates)
            targets = nearest.float().lerp(targets, self.target_momentum)
            self.targets[batch.sample_id] = targets
        self.prototypes.update(queries, predicted)
        contrast = self._contrast(queries, keys, predicted)
        self._enqueue(keys, predicted)
        return {
            "ce": candidate_cross_entropy(logits, targets),
            "contrast": self.contrast_weight * contrast,
        }

    def end_step(self, batch: GraphBatch) -> None:
        followers = _parameters(self.key_encoder, self.key_projection)
        followed = _parameters(self.network.encoder, self.projection)
        torch._foreach_lerp_(followers, followed, 1 - self.key_momentum)

    @torch.no_grad()
    def _keys(self, batch: GraphBatch) -> Tensor:
        view = drop_features(drop_edges(batch, self.drop), self.drop)
        features = self.network.readout(encode(self.key_encoder, view), view)
        return unit(self.key_projection(features))

    def _contrast(self, queries: Tensor, keys: Tensor, predicted: Tensor) -> Tensor:
        pool, count = torch.cat([queries, keys, self.queue]), len(queries)
        column = torch.arange(len(pool), device=pool.device)
        own_key = column == column[:count, None] + count
        queued = torch.cat([self.queue_filled.new_zeros(2 * count), self.queue_filled])
        if self.phase == WARM_UP:
            return supervised_contrast(pool, own_key, self.temperature, own_key | queued)
        positives = same_class(predicted, torch.cat([predicted, predicted, self.queue_classes]))
        present = queued | (column < 2 * count)
        return supervised_contrast(pool, positives | own_key, self.temperature, present)

    def _enqueue(self, keys: Tensor, classes: Tensor) -> None:
        size, filled = len(self.queue), self.queue_filled.new_ones(len(keys))
        self.queue = torch.cat([keys, self.queue])[:size]
        self.queue_classes = torch.cat([classes, self.queue_classes])[:size]
        self.queue_filled = torch.cat([filled, self.queue_filled])[:size]


def _parameters(*modules: nn.Module) -> list[Tensor]:
    return [parameter for module in modules for parameter in module.parameters()]
