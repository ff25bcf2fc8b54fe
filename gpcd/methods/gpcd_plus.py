"""GPCD with the likelihood of the candidate set in place of the average over candidates."""

import warnings
from functools import cached_property
from typing import Any

from torch import Tensor

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import (
    candidate_cross_entropy,
    candidate_posterior,
    pool_scores,
    set_likelihood_loss,
)
from gpcd.methods.base import Task
from gpcd.methods.gpcd import EXTRACTION, GPCD
from gpcd.noise_model import NoiseModel, fit_noise_model
from gpcd.settings import NonNegative, OpenShare, Positive


class GPCDPlus(GPCD):
    uses_knowledge = True

    def __init__(
        self,
        task: Task,
        node_weight: NonNegative = 1.0,
        node_scale: Positive = 4.0,
        threshold: OpenShare = 0.15,
    ) -> None:
        super().__init__(task, 0, threshold=threshold, node_weight=node_weight)
        self.node_scale = node_scale

    @cached_property
    def noise(self) -> NoiseModel:
        known = self.task.knowledge
        return fit_noise_model(
            self.task.candidates, known.prior, known.true_labels, known.noise_matrix
        )

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        if epoch == 0 and self.noise.warning:
            warnings.warn(self.noise.warning, stacklevel=2)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        nodes = self.network.nodes(batch)
        logits = self.network.head(self.network.readout(nodes, batch))
        pooled = pool_scores(
            self.delta(nodes), batch.batch, batch.num_graphs, multiplicity=batch.multiplicity
        )
        return {
            "graph": self._fit(logits, batch),
            "node": self.node_weight * self._fit(self.node_scale * pooled, batch),
        }

    def _fit(self, logits: Tensor, batch: GraphBatch) -> Tensor:
        share, candidates = self.noise.averaging, batch.candidates
        likelihood = set_likelihood_loss(logits, candidates, self.noise.log_likelihood(candidates))
        return (1 - share) * likelihood + share * candidate_cross_entropy(logits, candidates)

    def resolve(self, logits: Tensor, candidates: Tensor) -> Tensor:
        return candidate_posterior(logits, candidates, self.noise.log_likelihood(candidates))

    def finish(self, loader: Loader) -> dict[str, Any]:
        return {
            "noise model": self.noise.describe(),
            EXTRACTION: self.extract(loader, self.threshold),
        }
