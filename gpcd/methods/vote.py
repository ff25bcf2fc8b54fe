"""Majority vote: reduce each graph's votes to one label, then train as usual."""

from typing import Literal

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import majority_vote_loss
from gpcd.losses.baselines import leaders
from gpcd.methods.base import Method, Task


class MajorityVote(Method):
    """Cross-entropy on the class with the most votes.

    Args:
        task: What the method is built for; the trainer supplies it.
        ties: `share` splits the target between tied classes, which on plain candidate sets is the
            same as `Averaging`. `random` picks one of them, once, before training.
    """

    merges_nodes = True
    winners: Tensor

    def __init__(self, task: Task, ties: Literal["share", "random"] = "share") -> None:
        super().__init__(task)
        winners = leaders(task.candidates)
        if ties == "random":
            lots = torch.randperm(winners.numel()).view(winners.shape).to(winners.device) + 1
            winners = leaders(winners * lots.double())
        self.register_buffer("winners", winners)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        return {"ce": majority_vote_loss(self(batch), self.winners[batch.sample_id])}
