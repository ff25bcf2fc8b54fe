import copy

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GINEConv

from builders import CPU
from gpcd.graphs import GraphStore, Loader, pack
from gpcd.nn import GINEEncoder, Network, ResidualEncoder, encode
from gpcd.nn.norm import NodeNorm


def graphs_with_edge_features(seed=0):
    random, graphs = torch.Generator().manual_seed(seed), []
    for size, edges in ((5, 9), (1, 0), (4, 6), (3, 0)):
        edge_index = torch.randint(size, (2, edges), generator=random)
        x, edge_attr = (torch.randn(shape, generator=random) for shape in ((size, 3), (edges, 2)))
        graphs.append(Data(x, edge_index, edge_attr))
    return graphs


def batch_of(graphs, merge_depth=None):
    return next(iter(Loader.unlabelled(GraphStore(pack(graphs), CPU, merge_depth))))


def literal_residual(encoder, data):
    (source, target), x = data.edge_index, data.x
    degree = torch.bincount(target, minlength=len(x)).float()
    for layer in encoder.layers:
        rows = list(layer.root(x))
        for u, v, features in zip(source, target, data.edge_attr, strict=True):
            message = layer.neighbour(x[u])
            if layer.edge is not None:
                message = (message + layer.edge(features)).relu()
            rows[v] = rows[v] + message / (degree[u] * degree[v]).sqrt() if degree[u] else rows[v]
        out = nn.BatchNorm1d.forward(layer.norm, torch.stack(rows)).relu()
        x = out + x if out.shape == x.shape else out
    return x


def stock_gine(encoder, data):
    x = encoder.layers[0](data.x)
    for layer in encoder.layers[1:]:
        conv = GINEConv(copy.deepcopy(layer.mlp), edge_dim=2)
        conv.nn, conv.lin = layer.mlp, layer.edge
        x = nn.BatchNorm1d.forward(layer.norm, conv(x, data.edge_index, data.edge_attr)).relu()
    return x


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "edge_dim", "reference"),
    [
        (ResidualEncoder, 0, literal_residual),
        (ResidualEncoder, 2, literal_residual),
        (GINEEncoder, 2, stock_gine),
    ],
)
def test_outputs_and_gradients_are_the_plain_versions(kind, edge_dim, reference, seed):
    torch.manual_seed(seed)
    graphs, encoder = graphs_with_edge_features(seed), kind(3, [6, 6, 4], edge_dim)
    data, probe = Batch.from_data_list(graphs), torch.randn(13, 4)
    outputs = [
        reference(encoder, data),
        encode(encoder, batch_of(graphs)),
        encoder(data.x, data.edge_index, edge_attr=data.edge_attr),
    ]
    expected, *found = (
        [out, *torch.autograd.grad((out * probe).sum(), encoder.parameters())] for out in outputs
    )
    for ours in found:
        torch.testing.assert_close(ours, expected, atol=2e-4, rtol=1e-3)


def test_merged_nodes_train_as_whole_graphs_do():
    stars = []
    for size in (4, 7, 9):
        spokes = torch.stack([torch.zeros(size - 1).long(), torch.arange(1, size)])
        x = torch.ones(size, 2).index_fill(0, torch.tensor(0), size)
        stars.append(Data(x, torch.cat([spokes, spokes.flip(0)], 1)))
    torch.manual_seed(0)
    whole = Network(ResidualEncoder(2, [5, 5]), 3, ["mean", "max"])
    merged, batch = copy.deepcopy(whole), batch_of(stars, whole.encoder.merge_depth)
    assert len(batch.x) == 6
    torch.testing.assert_close(merged(batch), whole(batch_of(stars)), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(
        *(net.encoder.layers[1].norm.running_var for net in (merged, whole)), atol=1e-4, rtol=1e-4
    )


def test_a_batch_of_one_node_is_normalised_by_the_running_statistics():
    torch.testing.assert_close(NodeNorm(2)(torch.ones(1, 2)), torch.ones(1, 2), atol=1e-4, rtol=0)


def test_a_subgraph_keeps_its_edges_features():
    batch = batch_of(graphs_with_edge_features())
    keep = batch.edge_attr[:, 0] > 0
    assert batch.subgraph(edges=keep).edge_attr.equal(batch.edge_attr[keep])
