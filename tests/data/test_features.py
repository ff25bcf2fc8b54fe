import math

import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torch_geometric.data import Data

from builders import easy_graphs
from gpcd.data import features
from gpcd.data.features import Features
from gpcd.data.structural import structural_features
from gpcd.errors import UserError
from gpcd.graphs import pack


@given(st.integers(1, 9), st.lists(st.tuples(st.integers(0, 8), st.integers(0, 8)), max_size=25))
def test_structural_features_equal_networkx(size, pairs):
    pairs = [(u % size, v % size) for u, v in pairs]
    graph = nx.empty_graph(size)
    graph.add_edges_from((u, v) for u, v in pairs if u != v)
    data = Data(edge_index=torch.tensor(pairs).T if pairs else None, num_nodes=size)
    found = structural_features(pack([data, data]))[size:]
    for node, degree in graph.degree:
        around = np.log1p([graph.degree[other] for other in graph[node]] or [0])
        expected = [math.log1p(degree), around.mean(), around.std(), around.min(), around.max()]
        expected += [nx.clustering(graph, node), degree / size, math.log(size)]
        assert found[node].tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("kind", "width"), [("auto", 14), ("given", 6), ("structural", 8)])
def test_scaling_comes_from_the_training_graphs_and_applies_to_new_ones(kind, width):
    graphs = pack(easy_graphs(30))
    fitted, scaled = Features.fit(graphs, torch.arange(20), kind)
    assert scaled.x.size(1) == width
    torch.testing.assert_close(scaled.slice(0, 20).x.mean(0), torch.zeros(width), atol=1e-5, rtol=0)
    torch.testing.assert_close(fitted.apply(graphs.slice(20, 30)).x, scaled.slice(20, 30).x)


@pytest.mark.parametrize("kind", ["random", "structural"])
def test_cached_features_equal_computed_ones(kind, monkeypatch):
    graphs = pack(easy_graphs(10))
    computed = Features(kind, 6).apply(graphs).x
    monkeypatch.setattr(features, "_WORTH_CACHING", 0)
    for _ in "built", "read":
        assert torch.equal(Features(kind, 6).apply(graphs).x, computed)


def test_missing_features_are_named():
    bare = pack([Data(num_nodes=2)])
    with pytest.raises(UserError, match="features=structural"):
        Features.fit(bare, torch.arange(1), "given")
    with pytest.raises(UserError, match="trained on 6"):
        Features("both", 6).apply(bare)
