"""What an estimator is given is used or refused, and never dropped."""

import copy

import numpy as np
import pandas as pd
import pytest
import torch
from data_files import write
from node_graphs import accuracy, labelled, planted
from sklearn.metrics import get_scorer
from torch_geometric.data import Data

from builders import easy_graphs
from gpcd import NodeClassifier, PartialLabelClassifier
from gpcd.data import load_files
from gpcd.errors import UserError
from gpcd.experiments.node.predicting import predict_nodes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRADES = ["low", "mid", "high"]
SMALL = {"committee": "none", "epochs": 15, "lr": 0.02, "average": 0, "device": "cpu"}


def rings(key, unit, seed):
    """Rings whose class is the size of their edges' weights."""
    sizes, graphs = torch.randint(4, 30, (60,), generator=torch.Generator().manual_seed(seed)), []
    for position, size in enumerate(sizes.tolist()):
        ring = torch.stack([torch.arange(size), torch.arange(size).roll(1)])
        graph = Data(edge_index=torch.cat([ring, ring.flip(0)], 1), num_nodes=size)
        graph[key] = torch.full((2 * size,), unit * (1.0 + 8 * (position % 2)))
        graphs.append(graph.update({"candidates": torch.eye(2)[[position % 2]]}))
    return graphs


@pytest.mark.parametrize(
    "key, unit, encoder", [("edge_weight", 1, "residual"), ("weight", 1e-6, "gin")]
)
def test_the_size_of_edge_weights_is_learned(tmp_path, key, unit, encoder):
    model = PartialLabelClassifier("cc", encoder=encoder, **SMALL).fit(rings(key, unit, 0))
    model.save(tmp_path / "model.pt")
    model, new = PartialLabelClassifier.load(tmp_path / "model.pt"), rings(key, unit, 1)
    assert model.score(new) == model.score(new[::2]) == 1
    with pytest.raises(UserError, match="trained on weighted edges"):
        model.predict([Data(edge_index=new[0].edge_index, num_nodes=new[0].num_nodes)])


def test_classes_in_the_users_order_are_scored_rightly(tmp_path):
    graphs = [g.update({"candidates": torch.eye(3)[g.y]}) for g in easy_graphs(60)]
    y = np.array(GRADES)[np.arange(60) % 3]
    model = PartialLabelClassifier("cc", classes=GRADES, **SMALL).fit(graphs)
    model.save(tmp_path / "model.pt")
    for each in (model, PartialLabelClassifier.load(tmp_path / "model.pt")):
        assert get_scorer("roc_auc_ovr")(each, graphs, y) == each.score(graphs, y) == 1
        assert (each.resolve(graphs) == y).all() and each.score(graphs) == 1
        assert (each.classes_[each.explain(graphs).predicted] == y).all()
    data, classes = planted(signal=3)
    nodes = NodeClassifier(classes=GRADES).fit(labelled(data, classes))
    assert get_scorer("roc_auc_ovr")(nodes, data, np.array(GRADES)[classes]) > 0.99
    assert (nodes.resolve(data) == np.array(GRADES)[classes]).mean() > 0.99


def test_a_data_frame_of_votes_on_molecules_is_read_as_its_file_is(tmp_path):
    pytest.importorskip("rdkit")
    rows = [
        (smiles, who, label if who != "cy" else "amine")
        for n in range(1, 13)
        for end, label in (("O", "alcohol"), ("N", "amine"))
        for smiles, who in (("C" * n + end, "ann"), (end + "C" * n, "bo"), ("C" * n + end, "cy"))
    ]
    table = pd.DataFrame(rows, columns=["smiles", "annotator", "label"])
    file = load_files(write(tmp_path, {"m.csv": table.to_csv(index=False)}) / "m.csv")
    ours, theirs = (PartialLabelClassifier(epochs=1).fit(source) for source in (table, file))
    pd.testing.assert_frame_equal(ours.annotators_, theirs.annotators_)
    assert ours.resolve(table).tolist() == (["alcohol"] * 3 + ["amine"] * 3) * 12
    np.testing.assert_allclose(
        ours.resolve_proba(table)[::3], theirs.resolve_proba(file), atol=1e-5
    )


@pytest.fixture(scope="module")
def nodes():
    """Features that say little, so that the neighbours' labels must say the rest."""
    data, y = planted(signal=0.1, good=5)
    return labelled(data, y), y, NodeClassifier().fit(data)


def changed(data, **fields):
    return copy.copy(data).update(fields)


def test_known_labels_outlast_changed_features(nodes):
    data, y, model = nodes
    one = data.x.index_put((torch.tensor(0), torch.tensor(0)), data.x[0, 0] + 0.01)
    jitter = 0.2 * torch.randn(data.x.shape, generator=torch.Generator().manual_seed(1))
    for x in (one, data.x.half(), data.x + jitter, data.x.index_fill(0, torch.tensor(3), 9)):
        assert accuracy(model.predict(changed(data, x=x)), y) > 0.98
    assert accuracy(model.predict(changed(data, x=data.x.roll(3, 0)), same_nodes=True), y) > 0.98


@pytest.mark.parametrize("order", [[1, 0, *range(2, 360)], [*range(100), *range(101, 360), 100]])
def test_nodes_that_have_moved_are_refused(nodes, order):
    data, _, model = nodes
    with pytest.raises(UserError, match="do not look like the labelled nodes"):
        model.predict(changed(data, x=data.x[order]))


@pytest.mark.parametrize("prefix", ["", "other"])
def test_another_graph_in_files_is_refused_until_it_is_called_one(tmp_path, nodes, prefix):
    nodes[2].save(tmp_path / "model.pt")
    table = pd.DataFrame(planted(seed=1)[0].x.numpy()).rename(f"{prefix}{{}}".format)
    edges = f"source,target\n{prefix}0,{prefix}1"
    write(tmp_path, {"nodes.csv": table.to_csv(index_label="node"), "edges.csv": edges})
    with pytest.raises(UserError, match="same_nodes=False"):
        predict_nodes(tmp_path / "model.pt", tmp_path)
    assert len(predict_nodes(tmp_path / "model.pt", tmp_path, same_nodes=False).listing.ids) == 360


def test_a_graphs_edge_weights_are_used_or_refused(nodes):
    data = nodes[0]
    weight = torch.rand(data.num_edges, generator=torch.Generator().manual_seed(0))
    named = [changed(data, **{key: weight}) for key in ("edge_weight", "weight")]
    first, second = (NodeClassifier(committee=["cheap"]).fit(graph) for graph in named)
    np.testing.assert_array_equal(first.predict_proba(named[0]), second.predict_proba(named[1]))
    with pytest.raises(UserError, match="fitted on weighted edges"):
        first.predict(data)
    with pytest.raises(UserError, match=r"set data\.edge_weight = data\.edge_attr"):
        NodeClassifier(committee=["cheap"]).fit(changed(data, edge_attr=weight[:, None]))
