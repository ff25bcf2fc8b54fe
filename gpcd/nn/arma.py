"""The ARMA encoder (Bianchi et al. 2022), on sparse products."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import torch
from annotated_types import MinLen
from torch import Tensor, nn

from gpcd.graphs.adjacency import Adjacency
from gpcd.graphs.batch import GraphBatch
from gpcd.settings import Count
from gpcd.system.products import product


class ARMALayer(nn.Module):
    """`ReLU(Â X W + X V + b)`: PyG's `ARMAConv` with one stack and one layer.

    `neighbour_weight` (W) is its `init_weight`, and `root_weight` (V) its `root_weight`.
    """

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        shape = in_channels, out_channels
        self.neighbour_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
        self.root_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape)))
        self.bias = nn.Parameter(torch.zeros(out_channels))

    def forward(
        self,
        x: Tensor,
        adjacency: Adjacency,
        edge_mask: Tensor | None = None,
        propagated: Tensor | None = None,
    ) -> Tensor:
        """`propagated` is `Â x`, if known. Otherwise the narrower of x and x W is propagated."""
        in_channels, out_channels = self.root_weight.shape
        if in_channels < out_channels:
            if propagated is None:
                propagated = adjacency.propagate(x, edge_mask)
            weight = torch.cat([self.root_weight, self.neighbour_weight])
            return product(torch.cat([x, propagated], 1), weight, self.bias).relu_()
        out = product(x, self.root_weight, self.bias)
        if propagated is None:
            messages = adjacency.propagate_product(x, self.neighbour_weight, edge_mask)
            return out.add_(messages).relu_()
        return product(propagated, self.neighbour_weight, out).relu_()


class ARMAEncoder(nn.Module):
    """ψ: ARMA layers of the given widths. The defaults are those of the paper's Table 4.

    ReLU follows the last layer too, so embeddings are never negative.

    Args:
        in_channels: The number of features of a node.
        widths: Each layer's output width.
    """

    def __init__(
        self, in_channels: int, widths: Annotated[Sequence[Count], MinLen(1)] = (256, 128)
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ARMALayer(*pair) for pair in pairwise([in_channels, *widths]))
        self.out_channels = widths[-1]

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """From `[N, in_channels]` to `[N, out_channels]`, called like any PyG encoder."""
        dtype = torch.promote_types(x.dtype, torch.float32)
        adjacency = Adjacency.from_edge_index(edge_index, len(x), edge_weight, dtype)
        return self.on_adjacency(x, adjacency)

    @property
    def merge_depth(self) -> int:
        return len(self.layers)

    def on_batch(self, batch: GraphBatch) -> Tensor:
        return self.on_adjacency(batch.x, batch.adjacency, batch.edge_mask, batch.propagated)

    def on_adjacency(
        self,
        x: Tensor,
        adjacency: Adjacency,
        edge_mask: Tensor | None = None,
        propagated: Tensor | None = None,
    ) -> Tensor:
        """The same, with the normalisation already done."""
        for layer in self.layers:
            x, propagated = layer(x, adjacency, edge_mask, propagated), None
        return x
