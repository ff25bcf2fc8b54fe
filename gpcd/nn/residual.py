"""Two encoders with batch normalisation, which read edge features."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from annotated_types import MinLen
from torch import Tensor, nn

from gpcd.graphs.batch import GraphBatch
from gpcd.nn.norm import NodeNorm
from gpcd.settings import Count, Natural
from gpcd.system.products import product

Widths = Annotated[Sequence[Count], MinLen(1)]


class ResidualLayer(nn.Module):
    """`x_v + ReLU(norm(V x_v + Σ_u Â_uv m_uv))`, without the skip where the width changes.

    The message m_uv is `W x_u`, or `ReLU(W x_u + U e_uv + b)` with edge features e.
    """

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int) -> None:
        super().__init__()
        self.root = nn.Linear(in_channels, out_channels, bias=False)
        self.neighbour = nn.Linear(in_channels, out_channels, bias=False)
        self.edge = nn.Linear(edge_dim, out_channels) if edge_dim else None
        self.norm = NodeNorm(out_channels)

    def forward(self, x: Tensor, batch: GraphBatch) -> Tensor:
        adjacency, mask, weight = batch.adjacency, batch.edge_mask, self.neighbour.weight.T
        if not len(adjacency.matrix.column):
            out = self.root(x)
        elif self.edge is not None:
            messages = _messages(x @ weight, self.edge, batch)
            out = adjacency.collect(messages, adjacency.matrix.value, mask)
            out = out.addmm(x, self.root.weight.T)
        elif weight.size(0) < weight.size(1):
            out = self.root(x).addmm(adjacency.propagate(x, mask), weight)
        else:
            out = self.root(x) + adjacency.propagate(product(x, weight), mask)
        out = self.norm(out, batch.multiplicity).relu_()
        return out + x if out.shape == x.shape else out


class GINELayer(nn.Module):
    """`ReLU(norm(MLP(x_v + Σ_u w_uv ReLU(x_u + U e_uv + b))))`: PyG's `GINEConv`, weighted."""

    def __init__(self, in_channels: int, out_channels: int, edge_dim: int) -> None:
        super().__init__()
        self.edge = nn.Linear(edge_dim, in_channels) if edge_dim else None
        self.mlp = nn.Sequential(
            nn.Linear(in_channels, out_channels),
            nn.ReLU(inplace=True),
            nn.Linear(out_channels, out_channels),
        )
        self.norm = NodeNorm(out_channels)

    def forward(self, x: Tensor, batch: GraphBatch) -> Tensor:
        adjacency, mask = batch.adjacency, batch.edge_mask
        if self.edge is None:
            summed = adjacency.sum_neighbours(x.relu(), mask)
        else:
            summed = adjacency.collect(_messages(x, self.edge, batch), adjacency.weight, mask)
        return self.norm(self.mlp(summed.add_(x)), batch.multiplicity).relu_()


def _messages(x: Tensor, edge: nn.Linear, batch: GraphBatch) -> Tensor:
    """`ReLU(x_u + edge(e_uv))` for each edge, `[E, F]`. Missing features count as zeros."""
    sent = batch.adjacency.send(x)
    return sent.add_(edge.bias if batch.edge_attr is None else edge(batch.edge_attr)).relu_()


class _Stack(nn.Module):
    layers: nn.ModuleList

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        edge_attr: Tensor | None = None,
    ) -> Tensor:
        """From `[N, in_channels]` to `[N, out_channels]`, called like any PyG encoder."""
        return self.on_batch(GraphBatch.from_tensors(x, edge_index, None, edge_weight, edge_attr))

    def on_batch(self, batch: GraphBatch) -> Tensor:
        x = batch.x
        for layer in self.layers:
            x = layer(x, batch)
        return x


class ResidualEncoder(_Stack):
    """`ResidualLayer`s of the given widths, for `edge_dim` features on each edge.

    Args:
        in_channels: The number of features of a node.
        widths: Each layer's output width.
        edge_dim: The number of features of an edge, or 0.
    """

    on_batch = _Stack.on_batch

    def __init__(
        self, in_channels: int, widths: Widths = (64, 64, 64), edge_dim: Natural = 0
    ) -> None:
        super().__init__()
        pairs = pairwise([in_channels, *widths])
        self.layers = nn.ModuleList(ResidualLayer(*pair, edge_dim) for pair in pairs)
        self.out_channels, self.supports_edge_attr = widths[-1], edge_dim > 0

    @property
    def merge_depth(self) -> int | None:
        return None if self.supports_edge_attr else len(self.layers)


class GINEEncoder(_Stack):
    """A linear map to the first width, then `GINELayer`s (Hu et al. 2020).

    Args:
        in_channels: The number of features of a node.
        widths: Each layer's output width.
        edge_dim: The number of features of an edge, or 0.
    """

    on_batch = _Stack.on_batch

    def __init__(
        self, in_channels: int, widths: Widths = (64, 64, 64), edge_dim: Natural = 0
    ) -> None:
        super().__init__()
        layers = (GINELayer(*pair, edge_dim) for pair in pairwise([widths[0], *widths]))
        self.layers = nn.ModuleList([_Stem(in_channels, widths[0]), *layers])
        self.out_channels, self.supports_edge_attr = widths[-1], edge_dim > 0


class _Stem(nn.Linear):
    def forward(self, x: Tensor, batch: GraphBatch | None = None) -> Tensor:
        return super().forward(x)
