"""CC: classifier-consistent partial-label learning (Feng et al. 2020)."""

from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import set_likelihood_loss
from gpcd.methods.base import Method, Task


class CC(Method):
    """Maximises the probability of the candidate set: `-log Σ_{c∈S} p_c`.

    It is consistent if a set is equally likely whichever of its members is true.
    """

    merges_nodes = True

    def __init__(self, task: Task) -> None:
        super().__init__(task)

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        return {"set": set_likelihood_loss(self(batch), batch.candidates)}
