from collections import Counter
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import permutations

import networkx as nx
import pytest
import torch
from hypothesis import given
from method_cases import batch_of, built, edges_of, graph_lists, moved_by, random_graphs, train
from torch_geometric.nn import GIN

from gpcd.methods import HTML
from gpcd.methods.parts.isomorphism import colour_overlap, overlap_coefficients, patches


def colour_counts(graph):
    colours = dict(graph.degree)
    for _ in range(3):
        colours = {v: (colours[v], *sorted(colours[u] for u in graph[v])) for v in graph}
    return Counter(colours.values())


@given(random_graphs, random_graphs)
def test_the_colour_overlap_is_literal_colour_refinement(graph, other):
    both, mirrored = nx.disjoint_union(graph, other), {v: len(graph) - 1 - v for v in graph}
    firsts, seconds = (graph, graph, other), (other, nx.relabel_nodes(graph, mirrored), both)
    counts = zip(map(colour_counts, firsts), map(colour_counts, seconds), strict=True)
    expected = [(a & b).total() / (a | b).total() for a, b in counts]
    overlap = colour_overlap(batch_of(*firsts), batch_of(*seconds)).tolist()
    assert overlap == pytest.approx(expected) and overlap[1] == 1


@given(graph_lists)
def test_overlap_coefficients_of_small_graphs_are_exact(graphs):
    expected = torch.zeros(len(graphs), 12, 12)
    for g, graph in enumerate(graphs):
        for u, v in permutations(graph, 2):
            shared = graph.subgraph({u, *graph[u]} & {v, *graph[v]})
            if len(shared) > 1:
                expected[g, u, v] = shared.size() * len(shared) / (len(shared) - 1)
    omega = overlap_coefficients(patches(batch_of(*graphs), 12)[2])
    torch.testing.assert_close(omega, (expected / expected.sum(2, keepdim=True)).nan_to_num())


def test_on_a_tree_neighbours_share_equally():
    edges = patches(batch_of(nx.balanced_tree(2, 2)), 7)[2]
    torch.testing.assert_close(overlap_coefficients(edges), edges / edges.sum(2, keepdim=True))


def test_a_large_graph_gives_a_connected_induced_patch():
    batch = batch_of(nx.path_graph(3), nx.barabasi_albert_graph(2000, 2, seed=0))
    rows, used, edges = patches(batch, 16)
    assert used.sum(1).tolist() == [3, 16] and rows[0, :3].tolist() == [0, 1, 2]
    assert nx.is_connected(nx.from_numpy_array(edges[1].numpy()))
    kept, found = set(rows[1].tolist()), set(map(tuple, rows[1][edges[1].nonzero()].tolist()))
    assert found == {edge for edge in edges_of(batch) if kept >= set(edge)}


def test_pre_training_reads_no_label_and_leaves_the_head_alone():
    method, _, batch = built(HTML)
    terms = method.loss(replace(batch, candidates=None))
    assert {name: moved_by(term, method) - {"network.encoder"} for name, term in terms.items()} == {
        "contrast": {"projection"},
        "graph": {"overlap_head"},
        "subgraph": {"node_projection", "scale", "shift"},
    }
    assert all("network.encoder" in moved_by(term, method) for term in terms.values())


def test_padding_does_not_change_the_subgraph_term():
    (tight, _, batch), (padded, _, _) = built(HTML, patch_size=8), built(HTML, patch_size=20)
    torch.testing.assert_close(tight.loss(batch)["subgraph"], padded.loss(batch)["subgraph"])


def test_the_probe_trains_only_the_head_on_standardised_embeddings():
    encoder = partial(GIN, hidden_channels=8, num_layers=2, norm="batch_norm", dropout=0.5)
    method, loader, batch = built(HTML, epochs=5, encoder=encoder)
    train(method, loader, range(3))
    assert (method.phase, method.min_epochs) == ("self-supervised", 3)
    frozen = deepcopy(method.network.encoder.state_dict())
    train(method, loader, range(3, 5))
    assert method.phase == "linear probe" and method.network.head[0].weight.any()
    torch.testing.assert_close(method.network.encoder.state_dict(), frozen, rtol=0, atol=0)
    features = method.eval().embed(batch)
    assert features.mean(0).abs().max() < 1e-4
    assert features.std(0, correction=0).max().item() == pytest.approx(1, abs=1e-4)
