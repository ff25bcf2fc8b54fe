"""The method for several targets: one encoder, and logits for each target's classes."""

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.labels.calibration import log_likelihoods
from gpcd.methods.base import Method, Task


class Targets(Method):
    """L = −Σ_t log Σ_y softmax(z_t)_y P(labels of target t | y).

    A batch's `candidates` hold that evidence, which is 0 where a target has no label.

    Args:
        task: What the method is built for; the trainer supplies it.
        widths: Each target's number of classes.
    """

    merges_nodes = True

    def __init__(self, task: Task, widths: list[int]) -> None:
        super().__init__(task)
        self.widths = widths

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        logits, evidence = self(batch).float(), batch.candidates
        if len(set(self.widths)) == 1:
            pairs = [(logits.reshape(-1, self.widths[0]), evidence.reshape(-1, self.widths[0]))]
        else:
            pairs = [
                *zip(logits.split(self.widths, 1), evidence.split(self.widths, 1), strict=True)
            ]
        return {
            "labels": -torch.cat([log_likelihoods(*pair) for pair in pairs]).sum() / len(logits)
        }
