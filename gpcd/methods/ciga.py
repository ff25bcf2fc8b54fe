"""CIGA: causality-inspired invariant graph learning (Chen et al. 2022), on candidate labels."""

from typing import Literal

import torch
from torch import Tensor

from gpcd.graphs import GraphBatch
from gpcd.losses import candidate_cross_entropy, candidate_weights
from gpcd.losses.contrastive import similarities, supervised_contrast, unit
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.rationale import Selector, Split
from gpcd.nn.network import mlp
from gpcd.settings import Count, NonNegative, OpenShare, Positive


class CIGA(Method):
    """Selects a subgraph, and pulls together the subgraphs of one class. In v2 the remainder must
    predict the label too, wherever it does so worse than the subgraph.

    Every loss is averaged over the candidates: in the contrast, a pair counts by the chance that
    a candidate of each is the same class. With the model's own guesses, the heavy contrast would
    merge whatever the young classifier confuses. The contrast reads centred embeddings, as the
    source's last batch norm gives: non-negative ones could move apart only by losing units.
    The subgraph predicts.

    Args:
        task: What the method is built for; the trainer supplies it.
        ratio: r, the subgraph's share of the edges.
        contrast_weight: α.
        hinge_weight: β; 0 gives v1.
        temperature: τ of the contrast.
        classifier_input: Whether the classifier reads the selector's `embeddings` or the graph's
            own `features`.
        detach_remainder: Let the hinge train only its own head, as the released code does. v2 then
            predicts just as v1 does.
        scorer_width: The hidden width of the edge MLP.
    """

    def __init__(
        self,
        task: Task,
        ratio: OpenShare = 0.6,
        contrast_weight: NonNegative = 8.0,
        hinge_weight: NonNegative = 0.5,
        temperature: Positive = 1.0,
        classifier_input: Literal["embeddings", "features"] = "embeddings",
        detach_remainder: bool = False,
        scorer_width: Count = 64,
    ) -> None:
        selector = Selector(task.encoder(task.num_features), ratio, scorer_width, round_up=True)
        reads_embeddings = classifier_input == "embeddings"
        super().__init__(task, in_channels=selector.width if reads_embeddings else None)
        self.selector, self.reads_embeddings = selector, reads_embeddings
        self.contrast_weight, self.hinge_weight = contrast_weight, hinge_weight
        self.temperature, self.detach_remainder = temperature, detach_remainder
        if hinge_weight:
            self.remainder_head = mlp(self.network.graph_width, task.num_classes)

    def _input(self, split: Split) -> Tensor:
        return split.h if self.reads_embeddings else split.batch.x

    def embed(self, batch: GraphBatch) -> Tensor:
        split = self.selector(batch)
        return self.network.embed(split.rationale(self._input(split)))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        split, candidates = self.selector(batch), batch.candidates
        logits = self.network(split.rationale(self._input(split)))
        losses = candidate_cross_entropy(logits, candidates, "none")
        centred = split.h - split.h.mean(0)
        subgraphs = unit(batch.pool(centred * split.nodes_of(split.chosen)[:, None], "sum"))
        shares = candidate_weights(candidates)
        contrast = supervised_contrast(subgraphs, similarities(shares, shares), self.temperature)
        terms = {"ce": losses.mean(), "contrast": self.contrast_weight * contrast}
        if self.hinge_weight:
            with torch.set_grad_enabled(torch.is_grad_enabled() and not self.detach_remainder):
                remainder = split.embed_remainder(self.network, self._input(split))
            others = candidate_cross_entropy(self.remainder_head(remainder), candidates, "none")
            terms["hinge"] = self.hinge_weight * hinge(others, losses)
        return terms


def hinge(remainder_losses: Tensor, subgraph_losses: Tensor) -> Tensor:
    """The mean of the remainders' losses `[B]` that exceed their subgraphs', or 0 if none does."""
    worse = remainder_losses > subgraph_losses
    return (remainder_losses * worse).sum() / worse.sum().clamp_min(1)
