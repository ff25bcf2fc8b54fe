import json
from dataclasses import replace

import networkx as nx
import torch
from hypothesis import given, strategies as st

from gpcd.data import GraphDataset, from_networkx
from gpcd.data.audit import audit
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL, unknown_labels
from gpcd.data.duplicates import graph_hashes
from gpcd.graphs import pack


def packed(graphs):
    return pack([from_networkx(graph) for graph in graphs])


def paths(sizes, names):
    return GraphDataset(packed(map(nx.path_graph, sizes)), names, unknown_labels(len(sizes)))


def test_a_sound_task_has_no_warnings():
    report = audit(paths(range(1, 21), ["a", "b"]), torch.eye(2).repeat(10, 1), torch.zeros(20))
    assert report["warnings"] == [] and report["set_sizes"] == {"1": 20}


def test_each_concern_is_counted_and_told():
    data = replace(paths([1, 2, 3, 4, 2, 5, 6], ["a", "b", "C", "c"]), source={"notes": ["Read."]})
    votes = torch.tensor([[1, 1, 0, 0], [1, 1, 1, 1], [2, 2, 1, 3], [0] * 4, *[[1, 0, 0, 0]] * 3])
    report = audit(data, votes, torch.tensor([TRAIN] * 4 + [TEST, VAL, UNKNOWN]))
    assert json.loads(json.dumps(report, allow_nan=False)) == report
    assert report["set_sizes"] == {"2": 1, "4": 2} and report["mean_set_size"] == 10 / 3
    assert (report["full_sets"], report["uninformative_sets"], report["unlabelled"]) == (2, 1, 1)
    assert report["sets_per_class"] == {"a": 3, "b": 3, "C": 2, "c": 2}
    assert report["inseparable_classes"] == [["a", "b"]]
    assert report["duplicates"] == {"val": 0, "test": 1, "examples": [["4", "1"]]}
    told = ["Read.", "no candidates", "a copy", "33%", "told apart", "Fewer", "the same"]
    assert all(words in text for words, text in zip(told, report["warnings"], strict=True))


def test_no_labelled_training_graph():
    report = audit(paths([1], ["a", "b"]), torch.zeros(1, 2), torch.tensor([TRAIN]))
    assert report["mean_set_size"] is None and "No training graph" in report["warnings"][0]


def test_sentences_are_compared_by_their_tokens():
    data = replace(paths([1, 1, 1], ["a", "b"]), node_names=["x", "y", "x"])
    splits, votes = torch.tensor([TRAIN, TEST, TEST]), torch.ones(3, 2)
    assert audit(data, votes, splits)["duplicates"]["test"] == 2
    data = replace(data, reader={"kind": "sentences"})
    assert audit(data, votes, splits)["duplicates"]["examples"] == [["2", "0"]]


@given(st.integers(0, 999), st.permutations(range(7)))
def test_hashes_ignore_the_order_of_nodes_and_nothing_else(seed, order):
    graph = nx.gnm_random_graph(7, 9, seed)
    nx.set_node_attributes(graph, {node: node % 2 for node in graph}, "x")
    shuffled = nx.Graph()
    shuffled.add_nodes_from((node, graph.nodes[node]) for node in order)
    shuffled.add_edges_from(graph.edges)
    edge, (feature, weight, cut) = next(iter(graph.edges)), (graph.copy() for _ in range(3))
    feature.nodes[0]["x"], weight.edges[edge]["weight"] = 5, 2
    cut.remove_edge(*edge)
    hashes = graph_hashes(packed([graph, shuffled, feature, weight, cut])).tolist()
    assert hashes[0] == hashes[1] and len(set(hashes)) == 4


def test_graphs_with_equal_degrees_differ():
    apart = nx.disjoint_union(nx.path_graph(3), nx.cycle_graph(3))
    assert len(set(graph_hashes(packed([nx.path_graph(6), apart])).tolist())) == 2
