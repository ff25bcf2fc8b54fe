"""Encoders in the styles of PyG's and OGB's examples, which know nothing of gpcd."""

import torch
from sklearn.neighbors import NearestCentroid
from torch import nn
from torch_geometric.nn import GCNConv, GINConv, GINEConv, GPSConv, global_add_pool


def mlp(width_in, width):
    return nn.Sequential(nn.Linear(width_in, width), nn.ReLU(), nn.Linear(width, width))


class VirtualNode(nn.Module):
    def __init__(self, in_channels, width=16):
        super().__init__()
        self.start, self.virtual = nn.Linear(in_channels, width), nn.Embedding(1, width)
        self.convs = nn.ModuleList(GINConv(mlp(width, width)) for _ in range(2))
        self.update = mlp(width, width)

    def forward(self, x, edge_index, batch):
        x, virtual = self.start(x), self.virtual.weight.expand(int(batch.max()) + 1, -1)
        for conv in self.convs:
            x = conv(x + virtual[batch], edge_index).relu()
            virtual = self.update(virtual + global_add_pool(x, batch) / 10)
        return x


class GPS(nn.Module):
    """Whole numbers for nodes and edges, positions beside them, and one row for each graph."""

    def __init__(self, width=16):
        super().__init__()
        self.nodes, self.edges = nn.Embedding(5, width - 4), nn.Embedding(3, width)
        self.positions = nn.Linear(2, 4)
        self.conv = GPSConv(width, GINEConv(mlp(width, width)), heads=2)

    def forward(self, x, pe, edge_index, edge_attr, batch):
        x = torch.cat([self.nodes(x.squeeze(-1)), self.positions(pe)], 1)
        x = self.conv(x, edge_index, batch, edge_attr=self.edges(edge_attr))
        return global_add_pool(x, batch)


class Atoms(nn.Module):
    def __init__(self, width=16):
        super().__init__()
        self.table, self.conv = nn.Embedding(5, width), GCNConv(width, width)

    def forward(self, data):
        return self.conv(self.table(data.x[:, 0]), data.edge_index)


class Broken(nn.Module):
    def forward(self, x, edge_index):
        return x @ torch.ones(1000, 3)


class NodeGCN(nn.Module):
    def __init__(self, num_features, num_classes):
        super().__init__()
        self.first, self.last = GCNConv(num_features, 8, cached=True), GCNConv(8, num_classes)

    def forward(self, x, edge_index, edge_weight=None):
        return self.last(self.first(x, edge_index, edge_weight).relu(), edge_index, edge_weight)


class Leaky(nn.Module):
    def __init__(self, in_channels):
        super().__init__()
        self.first, self.last = nn.Linear(in_channels, 8), nn.Linear(8, 8)

    def forward(self, x, edge_index):
        return self.last(self.first(x - x.mean(0)))


class Detached(Leaky):
    def forward(self, x, edge_index):
        return self.last(self.first(x).detach())


class Forgetful(Leaky):
    shift = 0

    def forward(self, x, edge_index):
        self.shift += self.training
        return self.first(x) + self.shift


class Voter(NearestCentroid):
    """A classifier from outside scikit-learn."""
