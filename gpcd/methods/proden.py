"""PRODEN: progressive identification of true labels (Lv et al. 2020)."""

from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import candidate_weights, proden_loss, proden_weights
from gpcd.methods.base import Method, Task


class PRODEN(Method):
    """Cross-entropy on soft targets, which follow the model's own belief among the candidates.

    Attributes:
        targets: `[n, D]`. A graph's row starts at its shares of the votes, and is replaced from a
            new forward pass after each step on that graph.
    """

    merges_nodes = True
    targets: Tensor

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.register_buffer("targets", candidate_weights(task.candidates).float())

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        return {"ce": proden_loss(self(batch), batch.candidates, self.targets[batch.sample_id])}

    def end_step(self, batch: GraphBatch) -> None:
        self.targets[batch.sample_id] = proden_weights(self(batch), batch.candidates)
