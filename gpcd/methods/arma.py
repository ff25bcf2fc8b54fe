"""Plain training on the average over candidates, and the clean-label ceiling."""

from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import candidate_cross_entropy
from gpcd.methods.base import Method, Task


class Averaging(Method):
    """The paper's "ARMA" baseline: L_ce alone, so that every candidate counts alike."""

    merges_nodes = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        return {"ce": candidate_cross_entropy(self(batch), batch.candidates)}


class Supervised(Averaging):
    """The same network on true labels: what partial labels could reach at best."""

    needs_true_labels = True
