"""A reading of GPCD whose teacher is informative, and its controls without causes."""

from typing import Any, Literal

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import proden_weights
from gpcd.losses.joint import joint_losses
from gpcd.methods.base import Task
from gpcd.methods.gpcd import AUXILIARY, GPCD, TEACHER
from gpcd.methods.parts.teacher import describe_teacher, fit_votes
from gpcd.settings import Count, Natural, NonNegative, OpenShare, Positive, Share

_START_SCALE = 3.0  # δ lies in [-1, 1], which is too narrow for logits


class GPCDFitted(GPCD):
    """GPCD with the premise of its Theorem 6 made true: L_v is at its minimum before it teaches.

    After each extraction, the votes O are fitted to the candidates with the network held still.
    The causes' prediction for each training graph, renormalised over its candidates, is then the
    target of L_g until the next extraction. L_g guides the graph head as well as δ.

    Args:
        teacher: `causes`, or a control that puts the graph head's own prediction in their place:
            `stale` as it was when causes would be extracted, and `fresh` as it is in each step.
        fit_steps: The steps of each fit of O.
        tolerance: α of Algorithm 1. The paper's 0.28 can leave fewer causes than classes.
        guidance_weight: The weight of L_g, on each head.

    The other arguments are `GPCD`'s.

    Attributes:
        taught: The teacher's logits for the training graphs `[n, D]`, at the last extraction.
    """

    remedy = "Raise method.pretrain_epochs, or lower method.threshold to keep more causes."
    taught: Tensor

    def __init__(
        self,
        task: Task,
        teacher: Literal["causes", "stale", "fresh"] = "causes",
        pretrain_epochs: Natural = 5,
        extract_every: Count = 4,
        power: Positive = 3.0,
        fit_steps: Count = 100,
        threshold: OpenShare = 0.15,
        threshold_step: Share = 0.0,
        agreement: Share = 0.9,
        similarity: Share = 0.8,
        tolerance: Positive = 0.01,
        max_clusters: Count = 201,
        sample_size: Count = 4096,
        node_weight: NonNegative = 1.0,
        guidance_weight: NonNegative = 2.0,
    ) -> None:
        super().__init__(
            task,
            pretrain_epochs,
            extract_every,
            power=power,
            threshold=threshold,
            threshold_step=threshold_step,
            agreement=agreement,
            similarity=similarity,
            tolerance=tolerance,
            max_clusters=max_clusters,
            sample_size=sample_size,
            node_weight=node_weight,
            guidance_weight=guidance_weight,
        )
        self.teacher, self.fit_steps = teacher, fit_steps
        self.vectors.requires_grad_(False)
        self.register_buffer("taught", torch.zeros(task.candidates.shape))

    def extract(self, loader: Loader, threshold: float) -> dict[str, Any]:
        """Replace the causes, and fit their votes."""
        report = super().extract(loader, threshold)
        shares, start = self.cause_shares(loader), _START_SCALE * self.vectors.requires_grad_(False)
        candidates = loader.candidates.to(shares)
        self.vectors.copy_(fit_votes(shares, candidates, start, self.power, self.fit_steps))
        if self.teacher == "causes":
            self.taught = shares @ self.vectors
        return report

    def renew_teacher(self, loader: Loader, threshold: float) -> dict[str, Any]:
        events = {}
        if self.teacher == "causes":
            events = super().renew_teacher(loader, threshold)
        else:
            self.taught = self.logits(loader).to(self.taught)
        return events | {TEACHER: describe_teacher(self.taught, loader.candidates)}

    def teacher_logits(self, loader: Loader) -> Tensor:
        return self.taught if self.teacher == "causes" else self.logits(loader)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        heads, candidates = self.heads(self.network.nodes(batch), batch), batch.candidates
        ce, node = joint_losses(*heads, candidates, [self.node_weight])
        if self.phase != AUXILIARY:
            return {"ce": ce, "node": node}
        taught = heads[0] if self.teacher == "fresh" else self.taught[batch.sample_id]
        guidance = torch.add(*joint_losses(*heads, proden_weights(taught, candidates), [1]))
        return {"ce": ce, "node": node, "guidance": self.guidance_weight * guidance}
