"""The tuned path computes what PyG computes."""

from dataclasses import replace

import networkx as nx
import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GIN, ARMAConv, global_add_pool, global_max_pool, global_mean_pool
from torch_geometric.utils import from_networkx

from builders import CPU, loader_of
from gpcd.data.structural import structural_features
from gpcd.graphs import GraphBatch, pack
from gpcd.methods import GPCD, Task
from gpcd.nn import ARMAEncoder, Network, encode

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def random_graphs(seed, width, directed, weighted):
    """With isolated nodes, self-loops, repeated edges, and edgeless and one-node graphs."""
    torch.manual_seed(seed)
    graphs = []
    for size, edges in [(1, 0), (6, 9), (4, 0), (9, 7), (1, 1)]:
        edge_index, weight = torch.randint(size, (2, edges)), torch.rand(edges) + 0.1
        if not directed:
            edge_index, weight = torch.cat([edge_index, edge_index.flip(0)], 1), weight.repeat(2)
        graph = Data(x=torch.randn(size, width), edge_index=edge_index)
        graph.edge_weight = weight if weighted else None
        graphs.append(graph)
    return graphs


def stock_copy(encoder):
    layers = [ARMAConv(*layer.root_weight.shape) for layer in encoder.layers]
    for stock, layer in zip(layers, encoder.layers, strict=True):
        layer.bias.data.normal_()
        for theirs, ours in paired_weights(stock, layer):
            theirs.data.copy_(ours.detach().view_as(theirs))
    return layers


def paired_weights(stock, layer):
    theirs = stock.init_weight, stock.root_weight, stock.bias
    return zip(theirs, (layer.neighbour_weight, layer.root_weight, layer.bias), strict=True)


def check_against_pyg(graphs, device, widths=(8, 5)):
    encoder, whole = ARMAEncoder(graphs[0].num_features, widths), Batch.from_data_list(graphs)
    layers, expected = stock_copy(encoder), whole.x
    for layer in layers:
        expected = layer(expected, whole.edge_index, whole.edge_weight)
    direction = torch.randn_like(expected)
    expected.backward(direction)
    [batch] = loader_of(graphs, torch.ones(len(graphs), 2), device)
    encoder, whole = encoder.to(device), whole.to(device)
    for found in encode(encoder, batch), encoder(whole.x, whole.edge_index, whole.edge_weight):
        encoder.zero_grad()
        found.backward(direction.to(device))
        torch.testing.assert_close(found.cpu(), expected, atol=1e-4, rtol=1e-4)
        for stock, layer in zip(layers, encoder.layers, strict=True):
            for theirs, ours in paired_weights(stock, layer):
                gradient = ours.grad.cpu().view_as(theirs)
                torch.testing.assert_close(gradient, theirs.grad, atol=1e-4, rtol=1e-4)


@given(st.integers(0, 10**6), st.sampled_from([3, 12, 200, 600]), st.booleans(), st.booleans())
def test_outputs_and_gradients_equal_armaconv(seed, width, directed, weighted):
    check_against_pyg(random_graphs(seed, width, directed, weighted), CPU)


@pytest.mark.parametrize("widths", [[8], [8, 8, 5], [5, 8]])
def test_any_depth_equals_armaconv(widths):
    check_against_pyg(random_graphs(0, 12, True, True), CPU, widths)


@pytest.mark.parametrize("at_once", [1, 70, 10**6])
@pytest.mark.parametrize("directed", [False, True])
def test_batches_are_the_same_however_many_are_cut_at_once(at_once, directed, monkeypatch):
    monkeypatch.setattr("gpcd.graphs.store._CUT_AT_ONCE", at_once)
    graphs, votes = 3 * random_graphs(0, 3, directed, True), torch.rand(15, 2)
    batches = list(replace(loader_of(graphs, votes), batch_size=2).shuffled())
    assert sorted(torch.cat([batch.sample_id for batch in batches]).tolist()) == list(range(15))
    for batch in batches:
        whole = Batch.from_data_list([graphs[i] for i in batch.sample_id])
        alone = GraphBatch.from_tensors(whole.x, whole.edge_index, whole.batch, whole.edge_weight)
        assert torch.equal(batch.candidates, votes[batch.sample_id])
        for part in "x", "batch", "edge_index", "edge_weight":
            assert torch.equal(getattr(batch, part), getattr(alone, part))
        dense = alone.adjacency.propagate(eye := torch.eye(len(whole.x)))
        torch.testing.assert_close(batch.adjacency.matrix.times(eye), dense)
        torch.testing.assert_close(batch.adjacency.transpose.times(eye), dense.T)


def test_the_largest_value_alone_gets_a_gradient_and_an_empty_graph_none():
    [batch] = loader_of(random_graphs(0, 2, False, False)[:3], torch.ones(3, 2))
    batch = batch.subgraph(nodes=torch.tensor([0, 1, 1, 0, 0, 0, 0, 1, 0, 0, 0]).bool())
    h = torch.tensor([[-1.0, 5], [2, 3], [-4, -6]], requires_grad=True)
    pooled = batch.pool(h, "max")
    pooled.backward(torch.tensor([[1.0, 2], [3, 4], [5, 6]]))
    assert pooled.tolist() == [[0, 0], [2, 5], [-4, -6]]
    assert h.grad.tolist() == [[0, 4], [3, 0], [5, 6]]


@cuda
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("fits", [False, True])
def test_the_same_on_cuda(directed, fits, monkeypatch):
    monkeypatch.setattr("gpcd.graphs.store._fits", lambda *_: fits)
    check_against_pyg(random_graphs(0, 12, directed, True), torch.device("cuda"))


def test_gradients_reach_edge_weights_and_masks():
    graph = random_graphs(0, 3, True, True)[1]
    encoder, x = ARMAEncoder(3, [4, 2]).double(), graph.x.double()
    for layer in encoder.layers:
        layer.bias.data.fill_(1)
    weight = graph.edge_weight.double().requires_grad_()
    assert torch.autograd.gradcheck(lambda w: encoder(x, graph.edge_index, w), weight)
    batch = GraphBatch.from_tensors(x, graph.edge_index)
    assert torch.autograd.gradcheck(lambda m: encode(encoder, batch.with_edge_mask(m)), weight)


def test_a_mask_of_zeros_silences_any_pyg_encoder():
    [batch] = loader_of(random_graphs(0, 3, False, False), torch.ones(5, 2))
    encoder, nothing = GIN(3, 4, 2), torch.zeros(batch.edge_index.size(1))
    silenced = encode(encoder, batch.with_edge_mask(nothing))
    torch.testing.assert_close(silenced, encode(encoder, batch.subgraph(edges=nothing.bool())))
    assert not torch.allclose(silenced, encode(encoder, batch))


def test_pooling_and_subgraphs_equal_pygs():
    graphs = random_graphs(1, 3, True, True)
    [batch] = loader_of(graphs, torch.ones(5, 2))
    for how, pool in ("mean", global_mean_pool), ("sum", global_add_pool), ("max", global_max_pool):
        torch.testing.assert_close(batch.pool(batch.x, how), pool(batch.x, batch.batch))
    keep, encoder, whole = torch.arange(21) % 3 > 0, ARMAEncoder(3), Batch.from_data_list(graphs)
    part = Data(whole.x, whole.edge_index, edge_weight=whole.edge_weight).subgraph(keep)
    expected = encoder(part.x, part.edge_index, part.edge_weight)
    torch.testing.assert_close(encode(encoder, batch.subgraph(nodes=keep)), expected)


def symmetric_graphs(seed, directed):
    shapes = [nx.star_graph(9), nx.complete_graph(6), nx.balanced_tree(2, 3), nx.path_graph(12)]
    shapes += [nx.random_labeled_tree(25, seed=seed), nx.empty_graph(3), nx.barbell_graph(4, 3)]
    graphs = [from_networkx(nx.Graph(nx.to_dict_of_lists(shape))) for shape in shapes]
    for graph in graphs:
        graph.x = structural_features(pack([graph]))
        if directed:
            graph.edge_weight = 1.0 + (graph.edge_index[0] < graph.edge_index[1])
    return graphs


@settings(max_examples=10)
@given(st.integers(0, 10**6), st.integers(1, 3), st.booleans(), st.sampled_from([0, 10]))
def test_merging_equivalent_nodes_changes_no_loss_or_gradient(seed, depth, directed, fit_steps):
    torch.manual_seed(seed)
    graphs, candidates = (
        symmetric_graphs(seed, directed),
        torch.rand(7, 3).round() + torch.eye(3)[0],
    )
    task = Task(8, candidates, 2, lambda n: ARMAEncoder(n, [12] * depth), ["mean", "max", "sum"])
    method, results = GPCD(task, pretrain_epochs=0, threshold=0.01, fit_steps=fit_steps), []
    method.start_epoch(0, loader_of(graphs, candidates))
    for merge_depth in None, depth:
        [batch] = loader_of(graphs, candidates, merge_depth=merge_depth)
        terms = method.loss(batch)
        gradients = torch.autograd.grad(
            sum(terms.values()), [p for p in method.parameters() if p.requires_grad]
        )
        results.append((len(batch.x), terms, gradients))
    (rows, *plain), (fewer, *merged) = results
    assert fewer < 0.75 * rows
    assert len(plain[0]) == (3 if fit_steps else 4)
    torch.testing.assert_close(merged, plain, atol=1e-3, rtol=1e-3)


def test_merged_batches_refuse_to_show_edges():
    [batch] = loader_of(symmetric_graphs(0, False), torch.ones(7, 2), merge_depth=2)
    with pytest.raises(RuntimeError, match="merges_nodes"):
        Network(GIN(8, 4, 2), 2)(batch)


@pytest.mark.parametrize("weighted", [False, True])
def test_wide_features_on_trees_with_sibling_leaves(weighted):
    torch.manual_seed(0)
    graphs = symmetric_graphs(0, weighted)[::2]
    for graph in graphs:
        graph.x = torch.randn(graph.num_nodes, 600)
    check_against_pyg(graphs, CPU)
