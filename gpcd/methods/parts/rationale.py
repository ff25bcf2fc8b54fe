"""Splitting each graph's edges into a rationale and a remainder, as DIR and CIGA do."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch
from gpcd.methods.parts.edge_scores import EdgeScorer
from gpcd.methods.parts.ranking import highest_per_graph, share_of
from gpcd.nn.network import Network, encode, width_of


@dataclass(frozen=True)
class Split:
    """A batch with its edges scored and divided.

    Attributes:
        h: The selector's node embeddings, `[N, width]`.
        scores: e, `[E]`.
        chosen: The rationale's edges, `[E]`, bool.
    """

    batch: GraphBatch
    h: Tensor
    scores: Tensor
    chosen: Tensor

    def rationale(self, x: Tensor) -> GraphBatch:
        """The chosen edges and their nodes, with features from `x` and messages scaled by σ(e)."""
        return self._part(x, self.chosen, self.scores)

    def remainder(self, x: Tensor) -> GraphBatch:
        """The other edges and their nodes, with messages scaled by σ(-e)."""
        return self._part(x, ~self.chosen, -self.scores)

    def embed_remainder(self, network: Network, x: Tensor) -> Tensor:
        """Its features `[B, width]`. Batch norms' running statistics stay the rationale's."""
        norms = {m: m.momentum for m in network.modules() if isinstance(m, nn.BatchNorm1d)}
        try:
            for norm in norms:
                norm.momentum = 0.0
            return network.embed(self.remainder(x))
        finally:
            for norm, momentum in norms.items():
                norm.momentum = momentum

    def nodes_of(self, edges: Tensor) -> Tensor:
        """The nodes `[N]` that `edges` `[E]` touch; all nodes of a graph that has none of them."""
        source, target = self.batch.edge_index
        marks = edges.float()
        degree = marks.new_zeros(len(self.h)).index_add_(0, source, marks)
        touched = degree.index_add_(0, target, marks) > 0
        return touched | (self.batch.pool(touched[:, None], "sum")[:, 0] == 0)[self.batch.batch]

    def _part(self, x: Tensor, edges: Tensor, scores: Tensor) -> GraphBatch:
        masked = self.batch.with_features(x).with_edge_mask(scores.sigmoid())
        return masked.subgraph(nodes=self.nodes_of(edges), edges=edges)


class Selector(nn.Module):
    """Scores the directed edges and chooses the top `ratio` in each graph, at least one.

    Args:
        encoder: The selector's own.
        round_up: Whether a graph keeps ⌈rE⌉ edges rather than ⌊rE⌋.
    """

    def __init__(self, encoder: nn.Module, ratio: float, hidden: int, *, round_up: bool) -> None:
        super().__init__()
        self.encoder, self.ratio, self.round_up = encoder, ratio, round_up
        self.width = width_of(encoder)
        self.scorer = EdgeScorer(self.width, hidden)

    def forward(self, batch: GraphBatch) -> Split:
        h = encode(self.encoder, batch)
        scores = self.scorer(h, batch.edge_index)
        ptr = torch.searchsorted(batch.edge_index[1], batch.ptr)
        counts = share_of(ptr.diff(), self.ratio, round_up=self.round_up).clamp_min(1)
        return Split(batch, h, scores, highest_per_graph(scores, ptr, counts))
