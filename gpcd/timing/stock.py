"""The same classifiers as anyone would write them in PyG: the yardstick for the tuned paths."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.loader import DataLoader
from torch_geometric.nn import ARMAConv, GINEConv, MessagePassing, global_mean_pool
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import OptTensor

from gpcd.graphs import PackedGraphs
from gpcd.losses import candidate_weights
from gpcd.nn.network import mlp


class _ARMA(ARMAConv):
    def __init__(self, inputs: int, outputs: int, edge_dim: int) -> None:
        super().__init__(inputs, outputs)

    def on(self, x: Tensor, batch: Any) -> Tensor:
        return self(x, batch.edge_index, batch.edge_weight)


class _Residual(MessagePassing):
    def __init__(self, inputs: int, outputs: int, edge_dim: int) -> None:
        super().__init__()
        self.root, self.neighbour = (nn.Linear(inputs, outputs, bias=False) for _ in range(2))
        self.edge = nn.Linear(edge_dim, outputs) if edge_dim else None
        self.norm = nn.BatchNorm1d(outputs)

    def on(self, x: Tensor, batch: Any) -> Tensor:
        edges, weight = gcn_norm(batch.edge_index, batch.edge_weight, len(x), add_self_loops=False)
        summed = self.propagate(edges, x=self.neighbour(x), weight=weight, attr=batch.edge_attr)
        out = self.norm(self.root(x) + summed).relu()
        return out + x if out.shape == x.shape else out

    def message(self, x_j: Tensor, weight: Tensor, attr: OptTensor) -> Tensor:
        return weight[:, None] * (x_j if self.edge is None else (x_j + self.edge(attr)).relu())


class _GINE(nn.Module):
    def __init__(self, inputs: int, outputs: int, edge_dim: int) -> None:
        super().__init__()
        self.conv = GINEConv(mlp(inputs, outputs, outputs), edge_dim=edge_dim or None)
        self.norm = nn.BatchNorm1d(outputs)

    def on(self, x: Tensor, batch: Any) -> Tensor:
        given = batch.edge_attr
        attr = x.new_zeros(1, x.size(1)) if given is None else given
        return self.norm(self.conv(x, batch.edge_index, attr)).relu()


STOCK_LAYERS: dict[str, Any] = {"arma": _ARMA, "residual": _Residual, "gine": _GINE}


class StockNetwork(nn.Module):
    def __init__(
        self, encoder: str, graphs: PackedGraphs, widths: Sequence[int], num_classes: int
    ) -> None:
        super().__init__()
        first = widths[0] if encoder == "gine" else graphs.x.size(1)
        self.stem = nn.Linear(graphs.x.size(1), first) if encoder == "gine" else nn.Identity()
        pairs = pairwise([first, *widths])
        self.layers: Any = nn.ModuleList(
            STOCK_LAYERS[encoder](*p, graphs.edge_width) for p in pairs
        )
        self.head = mlp(widths[-1], num_classes)

    def forward(self, batch: Any) -> Tensor:
        x = self.stem(batch.x)
        for layer in self.layers:
            x = layer.on(x, batch)
        return self.head(global_mean_pool(x, batch.batch, batch.num_graphs))


def stock_epoch(
    graphs: PackedGraphs,
    candidates: Tensor,
    encoder: str,
    widths: Sequence[int],
    batch_size: int,
    device: torch.device,
) -> Callable[[], None]:
    """A function that trains for one epoch, with PyG's `DataLoader` and torch's default Adam."""
    graphs = replace(graphs, graph_x=None, descriptors=None)
    data = [graphs.to_data(i) for i in range(len(graphs))]
    for graph, target in zip(data, candidate_weights(candidates), strict=True):
        graph.target = target[None]
    loader = DataLoader(data, batch_size, shuffle=True)
    network = StockNetwork(encoder, graphs, widths, candidates.size(1)).to(device)
    optimiser = torch.optim.Adam(network.parameters(), 1e-4)

    def epoch() -> None:
        for batch in loader:
            optimiser.zero_grad()
            batch = batch.to(device)
            F.cross_entropy(network(batch), batch.target).backward()
            optimiser.step()

    return epoch
