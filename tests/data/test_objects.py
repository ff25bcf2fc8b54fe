import networkx as nx
import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data, HeteroData, InMemoryDataset
from torch_geometric.loader import DataLoader

from gpcd.data import from_networkx
from gpcd.data.frames import read_items
from gpcd.data.objects import read_objects
from gpcd.errors import UserError

GRAPHS = [
    Data(torch.full((n, 1), n), torch.tensor([[0], [1]]), candidates=torch.tensor([[n, 1]]))
    for n in range(2, 7)
]


def in_memory():
    dataset = InMemoryDataset()
    dataset._data, dataset.slices = dataset.collate(GRAPHS)
    return dataset


@pytest.mark.parametrize(
    "form",
    [
        in_memory,
        lambda: iter(GRAPHS),
        lambda: Batch.from_data_list(GRAPHS),
        lambda: DataLoader(GRAPHS, 2, shuffle=True),
        lambda: list(DataLoader(GRAPHS, 2)),
    ],
)
def test_pyg_graphs_in_any_container_keep_their_order(form):
    data, classes = read_objects(form())
    assert data.graphs.sizes.tolist() == data.candidates[:, 0].tolist() == [2, 3, 4, 5, 6]
    assert classes == [0, 1]


@pytest.mark.parametrize(
    "graphs, fault",
    [
        ([], "no graphs"),
        ("folder", "load_files reads a path"),
        (HeteroData(), "heterogeneous"),
        (Data(torch.ones(2, 1), adj_t=torch.eye(2)), "needs an edge_index"),
        (pd.DataFrame({"name": ["C"]}), "no labels|needs features"),
    ],
)
def test_what_is_not_graphs(graphs, fault):
    with pytest.raises(UserError, match=fault):
        read_items(graphs, labelled=True)


def pair(element, bond, candidates=None):
    graph = nx.Graph(candidates=candidates, graph_x=[1, 2])
    graph.add_nodes_from([(0, {"element": "C", "mass": 12}), (1, {"element": element, "mass": 3})])
    graph.add_edge(0, 1, bond=bond, weight=2)
    return graph


def test_networkx_graphs_share_their_named_features():
    data, classes = read_objects([pair("N", "one", ["star", "ring"]), pair("O", "two", "star")])
    assert classes == ["ring", "star"] and data.candidates.tolist() == [[1, 1], [0, 1]]
    new = read_objects(pair("O", "two"), classes, data.reader)[0].graphs
    assert new.x.tolist() == [[12, 1, 0, 0], [3, 0, 0, 1]] and new.weight.tolist() == [2, 2]
    assert new.edge_attr.tolist() == [[0, 1]] * 2 and new.graph_x.tolist() == [[1, 2]]


def test_one_name_where_a_list_is_expected():
    data = from_networkx(pair("N", 1.5), features="mass", edge_features="bond")
    assert data.x.tolist() == [[12], [3]] and data.edge_attr.tolist() == [[1.5]] * 2


def test_a_table_of_smiles():
    pytest.importorskip("rdkit")
    table = pd.DataFrame({"SMILES": ["CCO", "CN", "OCC"], "label": [10, None, 2]}, index=[7, 3, 5])
    data, classes, rows = read_items(table)
    assert classes == [2, 10] and data.candidates.tolist() == [[1, 1], [0, 0]]
    assert rows.tolist() == [0, 1, 0]  # the first and the last are one molecule
    new = read_items(table["SMILES"][1:2], classes, reader=data.reader).dataset.graphs
    assert torch.equal(new.x, data.graphs.x[3:5]) and new.descriptors is not None
    with pytest.raises(UserError, match=r"(?s)row 0: 'C1'.*row 2: smiles is empty"):
        read_items(["C1", "C", None])
