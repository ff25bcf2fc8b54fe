import networkx as nx
import pytest

from gpcd.data import from_networkx
from gpcd.errors import UserError
from gpcd.graphs import pack


def toy():
    graph = nx.Graph([("b", "a", {"weight": 2}), ("a", "a")])
    graph.add_node("b", size=1, at=[2, 3], kind="C")
    graph.add_node("a", at=[5, 6], size=4, kind="S")
    return graph


def test_features_edges_and_weights():
    data = from_networkx(toy(), [2, 0, 1], categories={"kind": ["N", "C"]})
    assert data.x.tolist() == [[2, 3, 1, 0, 1], [5, 6, 4, 0, 0]] and data.node_names == ["b", "a"]
    assert data.edge_index.tolist() == [[0, 1, 1], [1, 1, 0]]
    assert data.edge_weight.tolist() == [2, 1, 2] and data.candidates.tolist() == [[2, 0, 1]]


def test_text_attributes_are_not_dropped_silently():
    with pytest.raises(UserError, match=r"'kind' are not numbers.*features=\['"):
        from_networkx(toy())
    assert from_networkx(toy(), features=["size"], weight=None).edge_weight is None


def test_directed_and_one_node_graphs_can_be_packed():
    graphs = [from_networkx(graph) for graph in (nx.empty_graph(1), nx.DiGraph([(0, 1)]))]
    assert pack(graphs).edge_index().tolist() == [[1], [2]]


@pytest.mark.parametrize(
    "named, votes",
    [(["fox", "cat", "fox"], [1, 0, 2]), ("dog", [0, 1, 0]), ({"cat": 3}, [3, 0, 0])],
)
def test_candidates_by_name(named, votes):
    data = from_networkx(nx.path_graph(2), named, classes=["cat", "dog", "fox"])
    assert data.candidates.tolist() == [votes]


@pytest.mark.parametrize(
    "graph, options, fault",
    [
        (nx.Graph(), {}, "no nodes"),
        ([(0, 1)], {}, "not a list"),
        (nx.path_graph(2), {"candidates": {0, 2}}, "pass all the classes"),
        (nx.path_graph(2), {"candidates": ["cat"]}, "pass all the classes"),
        (nx.path_graph(2), {"candidates": ["cow"], "classes": ["cat"]}, "'cow' is not one of"),
        (nx.path_graph(2), {"features": ["size"]}, "Node 0 has size=None"),
        (nx.path_graph(2), {"categories": {"kind": "CN"}}, "No node has"),
        (nx.Graph([(0, 1, {"weight": -1})]), {}, "not negative"),
    ],
)
def test_faults(graph, options, fault):
    with pytest.raises(UserError, match=fault):
        from_networkx(graph, **options)
