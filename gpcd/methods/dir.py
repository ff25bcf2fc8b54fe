"""DIR: discovering invariant rationales (Wu et al. 2022), on candidate labels."""

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_cross_entropy
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.rationale import Selector
from gpcd.nn.network import mlp
from gpcd.settings import Count, NonNegative, OpenShare

_GROWTH = 1.6


class DIR(Method):
    """Picks a rationale whose loss stays low and stable whichever remainder it is paired with.

    The shared network reads both parts, on the selector's embeddings. The rationale predicts.
    Every cross-entropy is averaged over the candidates.

    Args:
        task: What the method is built for; the trainer supplies it.
        ratio: r, the rationale's share of the edges.
        invariance_weight: The weight of the interventional risk at the end of training. It grows
            from 0 with the 1.6th power of the epoch.
        scorer_width: The hidden width of the edge MLP.
    """

    def __init__(
        self,
        task: Task,
        ratio: OpenShare = 0.6,
        invariance_weight: NonNegative = 2.0,
        scorer_width: Count = 64,
    ) -> None:
        selector = Selector(task.encoder(task.num_features), ratio, scorer_width, round_up=False)
        super().__init__(task, in_channels=selector.width)
        self.selector = selector
        self.remainder_head = mlp(self.network.graph_width, task.num_classes)
        self.invariance_weight, self.current_weight = invariance_weight, 0.0

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.current_weight = self.invariance_weight * (epoch / self.task.epochs) ** _GROWTH

    def embed(self, batch: GraphBatch) -> Tensor:
        split = self.selector(batch)
        return self.network.embed(split.rationale(split.h))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        split, candidates = self.selector(batch), batch.candidates
        logits = self.network(split.rationale(split.h))
        with torch.no_grad():
            remainder = split.embed_remainder(self.network, split.h)
        shortcuts = self.remainder_head(remainder)
        mean, variance = interventional_risk(logits, shortcuts, candidates)
        return {
            "ce": candidate_cross_entropy(logits, candidates),
            "remainder": candidate_cross_entropy(shortcuts, candidates),
            "risk": self.current_weight * mean,
            "variance": self.current_weight * variance,
        }


def interventional_risk(
    logits: Tensor, shortcuts: Tensor, candidates: Tensor
) -> tuple[Tensor, Tensor]:
    """`mean_i mean_j ℓ_ij` and `mean_i Var_j ℓ_ij`, with `ℓ_ij = CE(c_i ⊙ σ(sg u_j), S_i)`.

    Args:
        logits: c, the rationales' `[B, D]`.
        shortcuts: u, the remainders' `[B, D]`.
        candidates: S, `[B, D]`.
    """
    count = len(logits)
    paired = logits[:, None] * shortcuts.detach().float().sigmoid()
    labels = candidates[:, None].expand_as(paired)
    losses = candidate_cross_entropy(paired.flatten(0, 1), labels.flatten(0, 1), "none")
    return losses.mean(), losses.view(count, count).var(1, correction=int(count > 1)).mean()
