"""GPCD with the likelihood of the candidate set in place of the average over candidates."""

import warnings
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.labels.annotations import certain
from gpcd.labels.pooled import NoiseModel
from gpcd.losses import (
    candidate_cross_entropy,
    pool_scores,
    set_likelihood_loss,
    share_loss,
)
from gpcd.methods.base import Task
from gpcd.methods.gpcd import EXTRACTION, GPCD
from gpcd.settings import Count, NonNegative, OpenShare, Positive, Share

_GRAPHS_PER_CLASS = 8  # that a batch needs, to show the class shares


class GPCDPlus(GPCD):
    """Trains GPCD's two heads on the likelihood of the candidates, then extracts its causes.

    With ℓ(z) = -log Σ_y softmax(z)_y P(S | y), for the `NoiseModel` of the training candidates:

        L = ℓ(f(G)) + node_weight ℓ(node_scale pool(δ)).

    With offsets fitted to a stated prior π, memorising the sets would give each to its largest
    offset. So both heads then add `share_weight KL(π ‖ mean of softmax(z) over the batch)`.
    That term fades where a batch is too small to show π, since it would only blur the predictions.

    L_v and L_g are not used. The causes only explain, and the vote of each is δ of its centre.

    Args:
        task: What the method is built for; the trainer supplies it.
        node_weight: Of the node head's loss.
        node_scale: Turns pooled δ, in [-1, 1], into logits that can be confident.
        node_share: The node head's share of the predicted logits; the graph head has the rest.
        share_weight: Of the term that holds the predictions to the class shares.
        threshold: Δ, as in `GPCD`.
        max_clusters: The most clusters that Algorithm 1 tries.
    """

    uses_knowledge = finish_only_reports = True
    true_labels: Tensor
    _noise_table: Tensor
    _evidence: Tensor | None
    _held_shares: Tensor | None
    _taught: tuple[Tensor, Tensor, bool] | None = None

    def __init__(
        self,
        task: Task,
        node_weight: NonNegative = 1.0,
        node_scale: Positive = 4.0,
        node_share: Share = 0.5,
        share_weight: NonNegative = 1.0,
        threshold: OpenShare = 0.15,
        max_clusters: Count = 51,
    ) -> None:
        super().__init__(
            task,
            pretrain_epochs=0,
            threshold=threshold,
            threshold_step=0,
            tolerance=0.28,
            max_clusters=max_clusters,
            sample_size=2048,
            node_weight=node_weight,
            fit_steps=0,
        )
        self.node_scale, self.node_share, self.share_weight = node_scale, node_share, share_weight
        revealed = task.knowledge.true_labels
        revealed = torch.full((len(task.candidates),), -1) if revealed is None else revealed
        self._noise = task.noise or task.knowledge.noise_model(task.candidates)
        # Only a stated prior: holding the predictions to estimated shares can do harm.
        prior = task.knowledge.prior if self._noise.form == "offsets" else None
        tables = {
            "true_labels": revealed,
            "_evidence": task.evidence,
            "_noise_table": self._noise.table.float(),
            "_held_shares": None if prior is None else prior.float(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    @property
    def noise(self) -> NoiseModel:
        return replace(self._noise, table=self._noise_table)

    def follow(self, posterior: Tensor, share: float, candidates: Tensor) -> Tensor:
        """The loss takes the expectation of the draws, which has less variance."""
        device = self.true_labels.device
        self._taught = posterior.to(device), torch.tensor(share, device=device), share == 1
        return candidates

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        if epoch == 0 and self.noise.warning:
            warnings.warn(self.noise.warning, stacklevel=2)

    def renew_votes(self, loader: Loader) -> None:
        """The votes only explain, so no pass over the graphs fits them."""
        self.vectors = nn.Parameter(self.delta(self.centres))

    def forward(self, batch: GraphBatch) -> Tensor:
        nodes = self.network.nodes(batch)
        by_graph, by_nodes = self._graph_logits(nodes, batch), self._node_logits(nodes, batch)
        return (1 - self.node_share) * by_graph + self.node_share * by_nodes

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        nodes = self.network.nodes(batch)
        by_graph, by_nodes = self._graph_logits(nodes, batch), self._node_logits(nodes, batch)
        terms = {
            "graph": self._misfit(by_graph, batch),
            "node": self.node_weight * self._misfit(by_nodes, batch),
        }
        if (shares := self._held_shares) is not None:
            drift = share_loss(by_graph, shares) + self.node_weight * share_loss(by_nodes, shares)
            telling = (batch.num_graphs * shares.min() / _GRAPHS_PER_CLASS).clamp_max(1)
            terms["shares"] = self.share_weight * telling * drift
        return terms

    def finish(self, loader: Loader) -> dict[str, Any]:
        """Extract the causes of the selected, averaged weights, and report the noise model."""
        return {
            "noise model": self.noise.describe(),
            EXTRACTION: self.extract(loader, self.threshold),
        }

    def _graph_logits(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        return self.network.head(self.network.readout(nodes, batch))

    def _node_logits(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        scores, copies = self.delta(nodes), batch.multiplicity
        return self.node_scale * pool_scores(
            scores, batch.batch, batch.num_graphs, multiplicity=copies
        )

    def _misfit(self, logits: Tensor, batch: GraphBatch) -> Tensor:
        """`_own_misfit`, mixed with the cross-entropy against a committee's posterior."""
        if self._taught is None:
            return self._own_misfit(logits, batch)
        posterior, share, fully = self._taught
        taught = F.cross_entropy(logits.float(), posterior[batch.sample_id])
        if not torch.compiler.is_compiling() and fully:  # a branch would be compiled twice
            return taught
        return torch.lerp(self._own_misfit(logits, batch), taught, share)

    def _own_misfit(self, logits: Tensor, batch: GraphBatch) -> Tensor:
        """ℓ, mixed with L_ce as far as the noise model is unidentified. A revealed label rules."""
        label = self.true_labels[batch.sample_id, None]
        candidates = certain(batch.candidates, label[:, 0])
        if self._evidence is not None:
            evidence = self._evidence[batch.sample_id]
        else:
            evidence = self.noise.log_likelihood(candidates)
            evidence = torch.where(label >= 0, candidates.log(), evidence)
        likelihood, share = set_likelihood_loss(logits, candidates, evidence), self.noise.averaging
        if share == 0:
            return likelihood
        return (1 - share) * likelihood + share * candidate_cross_entropy(logits, candidates)
