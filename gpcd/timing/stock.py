"""The same classifier as anyone would write it in PyG: the yardstick for the tuned path."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.loader import DataLoader
from torch_geometric.nn import ARMAConv, global_mean_pool

from gpcd.graphs import PackedGraphs
from gpcd.losses import candidate_weights
from gpcd.nn.network import mlp


class StockNetwork(nn.Module):
    def __init__(self, widths: Sequence[int], num_classes: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(ARMAConv(*pair) for pair in pairwise(widths))
        self.head = mlp(widths[-1], num_classes)

    def forward(self, batch: Any) -> Tensor:
        x = batch.x
        for layer in self.layers:
            x = layer(x, batch.edge_index, batch.edge_weight)
        return self.head(global_mean_pool(x, batch.batch, batch.num_graphs))


def stock_epoch(
    graphs: PackedGraphs,
    candidates: Tensor,
    widths: Sequence[int],
    batch_size: int,
    device: torch.device,
) -> Callable[[], None]:
    """A function that trains for one epoch, with PyG's `DataLoader` and torch's default Adam."""
    data = [graphs.to_data(i) for i in range(len(graphs))]
    for graph, target in zip(data, candidate_weights(candidates), strict=True):
        graph.target = target[None]
    loader = DataLoader(data, batch_size, shuffle=True)
    network = StockNetwork([graphs.x.size(1), *widths], candidates.size(1)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)

    def epoch() -> None:
        for batch in loader:
            optimiser.zero_grad()
            batch = batch.to(device)
            F.cross_entropy(network(batch), batch.target).backward()
            optimiser.step()

    return epoch
