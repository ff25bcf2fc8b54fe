import subprocess
import sys
from itertools import product

import networkx as nx
import pytest
import torch
from data_files import content, edge_list
from sklearn import datasets

from gpcd.data import load_digits, load_motif
from gpcd.data.dataset import TEST, TRAIN, VAL


def test_importing_the_loaders_is_light():
    heavy = {"pandas", "sklearn", "torch_geometric", "spacy", "transformers", "networkx", "rdkit"}
    code = "import sys, gpcd.data; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "gpcd.data" in loaded.split() and not heavy & set(loaded.split())


def test_digits_against_a_literal_version():
    data, digits = load_digits(), datasets.load_digits()
    assert data.y.tolist() == digits.target.tolist()
    for index in (0, 900, 1796):
        image, graph = digits.images[index], data.graphs.slice(index, index + 1)
        pixels = [(r, c) for r, c in product(range(8), repeat=2) if image[r, c]]
        assert graph.x.tolist() == [
            [image[r, c] / 16, *(r == i for i in range(8)), *(c == i for i in range(8))]
            for r, c in pixels
        ]
        assert edge_list(graph) == [
            (i, j)
            for (i, (r, c)), (j, (s, d)) in product(enumerate(pixels), repeat=2)
            if max(abs(r - s), abs(c - d)) == 1
        ]


def test_the_causal_nodes_are_the_class_and_hang_by_one_edge():
    data = load_motif(graphs_per_class=4)
    crane = nx.cycle_graph(5)
    crane.add_edges_from([(0, 2), (0, 3)])
    motifs = [nx.cycle_graph(5), nx.house_graph(), crane]
    assert data.splits.bincount().tolist() == [12, 12, 24]
    for index in range(len(data)):
        one = data.select(torch.tensor([index]))
        graph, causal = nx.Graph(edge_list(one.graphs)), one.causal_nodes.nonzero()[:, 0].tolist()
        assert len(edge_list(one.graphs)) == 2 * graph.number_of_edges()
        assert nx.is_isomorphic(graph.subgraph(causal), motifs[one.y])
        assert nx.cut_size(graph, causal) == 1 and len(graph) == len(one.graphs.x)


@pytest.mark.parametrize("bias", [0, 0.6, 1])
def test_only_training_graphs_are_biased(bias):
    data = load_motif(bias, 150)
    bases = [data.node_names[first] for first in data.graphs.node_ptr[:-1]]
    favoured = torch.tensor([["tree", "ladder", "wheel"].index(base) for base in bases]) == data.y
    for split, share in ((TRAIN, bias), (VAL, 1 / 3), (TEST, 1 / 3)):
        assert favoured[data.splits == split].float().mean() == pytest.approx(share, abs=0.07)
    sizes = data.graphs.sizes.float()
    assert sizes[data.splits == TEST].mean() > 4 * sizes[data.splits == TRAIN].mean()


def test_the_seed_decides_the_motif_graphs():
    first, again, other = (content(load_motif(0.9, 2, seed)) for seed in (1, 1, 2))
    assert first == again != other
