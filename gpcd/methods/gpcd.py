"""GPCD: Graph Partial Label Learning with Potential Cause Discovering (Gao et al.)."""

import warnings
from collections.abc import Iterator
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from gpcd.causes import Nodes, extract_causes, match_causes
from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import (
    candidate_cross_entropy,
    cause_vote_loss,
    cause_votes,
    guidance_loss,
    node_level_loss,
)
from gpcd.losses.contrastive import similarities
from gpcd.losses.joint import count_causes, joint_losses, pooled_scores
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.teacher import describe_teacher
from gpcd.settings import Count, Natural, NonNegative, OpenShare, Positive, Share

PRETRAINING, EXTRACTION, AUXILIARY = "pre-training", "cause extraction", "auxiliary"
TEACHER = "teacher"
_HIGHEST_THRESHOLD = 0.95  # δ stays below 1, so no cluster could pass Δ = 1


class GPCD(Method):
    """Three phases: pre-training on L_ce + L_o, cause extraction, and auxiliary training, which
    adds L_v + L_g. The last two alternate. The graph head predicts.

    Args:
        pretrain_epochs: μ.
        extract_every: Epochs between extractions.
        auxiliary: If false, pre-training never ends (the paper's w/o-auxiliary).
        power: λ of Eq. 7; 1 is the paper's w/o-λ.
        threshold: Δ of Eq. 5 and 6 at the first extraction.
        threshold_step: Added to Δ after each extraction, up to 0.95.
        agreement: The share of a cluster's members that must pass Δ; the paper's text has 1.
        similarity: β of Eq. 8.
        tolerance: α of Algorithm 1.
        max_clusters: The most clusters that Algorithm 1 tries.
        sample_size: The nodes on which Algorithm 1 searches for k.
        node_weight: The weight of L_o. L_ce has weight 1.
        vote_weight: The weight of L_v.
        guidance_weight: The weight of L_g.
    """

    merges_nodes = finish_only_reports = True
    remedy: ClassVar[str] = "method=gpcd_fitted is a reading whose teacher is informative."
    centres: Tensor
    cause_sizes: Tensor

    def __init__(
        self,
        task: Task,
        pretrain_epochs: Natural = 5,
        extract_every: Count = 4,
        auxiliary: bool = True,
        power: Positive = 3.0,
        threshold: OpenShare = 0.15,
        threshold_step: Share = 0.05,
        agreement: Share = 0.9,
        similarity: Share = 0.8,
        tolerance: Positive = 0.28,
        max_clusters: Count = 201,
        sample_size: Count = 4096,
        node_weight: NonNegative = 1.0,
        vote_weight: NonNegative = 1.0,
        guidance_weight: NonNegative = 0.5,
    ) -> None:
        super().__init__(task)
        self.pretrain_epochs, self.extract_every = pretrain_epochs, extract_every
        self.auxiliary, self.power, self.similarity = auxiliary, power, similarity
        self.threshold, self.threshold_step = threshold, threshold_step
        self.agreement, self.tolerance = agreement, tolerance
        self.max_clusters, self.sample_size = max_clusters, sample_size
        self.node_weight, self.vote_weight = node_weight, vote_weight
        self.guidance_weight = guidance_weight
        self.min_epochs = pretrain_epochs

        width = self.network.node_width
        self.delta = nn.Sequential(nn.Linear(width, task.num_classes), nn.Tanh())
        self.vectors = nn.Parameter(torch.zeros(0, task.num_classes))  # O
        self.register_buffer("centres", torch.zeros(0, width))  # C*
        self.register_buffer("cause_sizes", torch.zeros(0, dtype=torch.long))

    def start_epoch(self, epoch: int, loader: Loader) -> dict[str, Any] | None:
        if not self.auxiliary or epoch < self.pretrain_epochs:
            self.phase = PRETRAINING
            return None
        self.phase = AUXILIARY
        done, since_last = divmod(epoch - self.pretrain_epochs, self.extract_every)
        if since_last:
            return None
        grown = min(self.threshold + done * self.threshold_step, _HIGHEST_THRESHOLD)
        return self.renew_teacher(loader, max(grown, self.threshold))

    def renew_teacher(self, loader: Loader, threshold: float) -> dict[str, Any]:
        """What happens every `extract_every` epochs. Returns the events for the history."""
        return {EXTRACTION: self.extract(loader, threshold)}

    @torch.no_grad()
    def extract(self, loader: Loader, threshold: float) -> dict[str, Any]:
        """Replace the causes C*, and start each one's vector o at δ(c*). Returns a report."""
        causes = extract_causes(
            self.scored_nodes(loader.shuffled()),
            threshold,
            agreement=self.agreement,
            tolerance=self.tolerance,
            max_clusters=self.max_clusters,
            sample_size=self.sample_size,
            seed=int(torch.randint(2**31, ())),
        )
        self.centres, self.cause_sizes = causes.centres, causes.sizes
        self.vectors = nn.Parameter(self.delta(causes.centres))
        if len(causes.centres) == 0:
            warnings.warn(
                f"None of {causes.clusters} clusters is a potential cause at Δ = {threshold:.2f}, "
                "so no cause guides training until the next extraction. Raise "
                "method.pretrain_epochs, or lower method.threshold.",
                stacklevel=2,
            )
        return {
            "threshold": round(threshold, 6),
            "clusters": causes.clusters,
            "causes": len(causes.centres),
            "nodes_covered": causes.coverage,
            "error": causes.error,
        }

    def scored_nodes(self, loader: Loader) -> Iterator[Nodes]:
        """ψ and δ of all nodes, a batch at a time."""
        for batch in loader:
            nodes = self.network.nodes(batch)
            yield Nodes(nodes, self.delta(nodes), batch.multiplicity)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """Two forms that differ in rounding. With the first, a CPU repeats its published runs."""
        return self.separate_losses(batch) if batch.x.is_cpu else self.fused_losses(batch)

    def separate_losses(self, batch: GraphBatch) -> dict[str, Tensor]:
        nodes = self.network.nodes(batch)
        logits, scores = self.network.head(self.network.readout(nodes, batch)), self.delta(nodes)
        graph, candidates, copies = batch.batch, batch.candidates, batch.multiplicity
        node_loss = node_level_loss(scores, graph, candidates, multiplicity=copies)
        terms = {
            "ce": candidate_cross_entropy(logits, candidates),
            "node": self.node_weight * node_loss,
        }
        if self.phase == AUXILIARY and len(self.centres):
            cause = match_causes(nodes, self.centres, self.similarity)
            votes = cause_votes(self.vectors, cause)
            terms["vote"] = self.vote_weight * cause_vote_loss(
                votes, graph, candidates, self.power, multiplicity=copies
            )
            terms["guidance"] = self.guidance_weight * guidance_loss(
                scores, votes, graph, batch.num_graphs, matched=cause >= 0, multiplicity=copies
            )
        return terms

    def fused_losses(self, batch: GraphBatch) -> dict[str, Tensor]:
        """The same in about half the operations, whose launches bound a step on a GPU."""
        nodes, teacher = self.network.nodes(batch), None
        if self.phase == AUXILIARY and len(self.centres):
            shares = self._cause_shares(nodes, batch)
            teacher = similarities(shares, self.vectors.T), shares.any(1, keepdim=True)
        weights = self.node_weight, self.vote_weight, self.guidance_weight
        terms = joint_losses(
            *self.heads(nodes, batch), batch.candidates, weights, self.power, teacher
        )
        return dict(zip(("ce", "node", "vote", "guidance"), terms, strict=False))

    def heads(self, nodes: Tensor, batch: GraphBatch) -> tuple[Tensor, Tensor]:
        """The graph head's logits and the pooled δ, `[B, D]` each, from the embeddings ψ(G)."""
        return (
            self.network.head(self.network.readout(nodes, batch)),
            pooled_scores(self.delta(nodes), batch.batch, batch.num_graphs, batch.multiplicity),
        )

    def finish(self, loader: Loader) -> dict[str, Any] | None:
        """Report on the selected model's teacher, and warn if it says nothing.

        A model selected before any cause was found gets its causes now, to explain with.
        """
        if not self.auxiliary:
            return None
        report = {} if len(self.centres) else {EXTRACTION: self.extract(loader, self.threshold)}
        teacher = describe_teacher(self.teacher_logits(loader), loader.candidates)
        if teacher["near_uniform"]:
            warnings.warn(
                f"The teacher of L_g is near uniform: its top class has {teacher['confidence']:.3f}"
                f" on average, against {1 / self.task.num_classes:.3f}. So L_g only smooths the "
                f"labels. {self.remedy}",
                stacklevel=2,
            )
        return report | {TEACHER: teacher}

    @torch.no_grad()
    def teacher_logits(self, loader: Loader) -> Tensor:
        """The prediction `[n, D]` that L_g teaches, for the training graphs."""
        return self.cause_shares(loader) @ self.vectors

    @torch.no_grad()
    def cause_shares(self, loader: Loader) -> Tensor:
        """The share of each graph's nodes that match each cause, `[n, C]`."""
        return torch.cat([self._cause_shares(self.network.nodes(b), b) for b in loader])

    def _cause_shares(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        cause, causes = match_causes(nodes, self.centres, self.similarity), len(self.centres)
        counts = count_causes(cause, causes, batch.batch, batch.num_graphs, batch.multiplicity)
        return counts / batch.sizes.clamp_min(1)[:, None]

    def node_scores(self, batch: GraphBatch) -> Tensor:
        """δ(ψ(G)): each node's evidence for each class, `[N, D]` in [-1, 1]."""
        return self.delta(self.network.nodes(batch))

    def node_causes(self, batch: GraphBatch) -> Tensor:
        """Each node's cause, or -1, `[N]`."""
        return match_causes(self.network.nodes(batch), self.centres, self.similarity)
