"""LWS: the leveraged weighted loss (Wen et al. 2021)."""

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import lws_loss, lws_weights
from gpcd.methods.base import Method, Task
from gpcd.settings import NonNegative


class LWS(Method):
    """Raises the logits of candidates and lowers the others, each by its own weight.

    Args:
        task: What the method is built for; the trainer supplies it.
        leverage: β, the weight of the non-candidates.
        logistic: Whether the logistic loss replaces the source's sigmoid; see `lws_loss`.

    Attributes:
        weights: `[n, D]`. A graph's row starts at 1 / D, and is replaced from a new forward pass
            after each step on that graph.
    """

    merges_nodes = True
    weights: Tensor

    def __init__(self, task: Task, leverage: NonNegative = 2.0, logistic: bool = True) -> None:
        super().__init__(task)
        self.leverage, self.logistic = leverage, logistic
        self.register_buffer("weights", torch.full(task.candidates.shape, 1 / task.num_classes))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        weights = self.weights[batch.sample_id]
        loss = lws_loss(
            self(batch), batch.candidates, weights, self.leverage, logistic=self.logistic
        )
        return {"lws": loss}

    def end_step(self, batch: GraphBatch) -> None:
        self.weights[batch.sample_id] = lws_weights(self(batch), batch.candidates)
