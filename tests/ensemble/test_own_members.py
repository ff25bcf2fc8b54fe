"""Users' classifiers, networks and readouts join the ensemble, and are stored with it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from command_line import command
from node_graphs import planted
from own_encoders import Detached, Forgetful, Leaky, NodeGCN, Voter
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch_geometric.data import Data
from torch_geometric.nn import GCN, AttentionalAggregation

from builders import easy_graphs, easy_run
from gpcd import NodeClassifier, PartialLabelClassifier, check_plugin
from gpcd.errors import UserError
from gpcd.estimators.checking import _one_graph, _small_graphs
from gpcd.members import node_network
from gpcd.records import read_record
from gpcd.system.storage import read_tensors, write_tensors

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GRAPHS, NEW, Y = _small_graphs(), _small_graphs()[:12], np.arange(12) % 3
ALONE = {"method": "cc", "committee": "none", "epochs": 8, "lr": 0.02, "average": 0.0}


@pytest.mark.parametrize(
    "member",
    [
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(10),
        KNeighborsClassifier(3),
        LinearSVC(),
    ],
    ids=lambda member: type(member).__name__,
)
def test_a_classifier_learns_from_candidates_and_is_stored_without_a_pickle(member, tmp_path):
    graphs = [g.clone() for g in GRAPHS]
    for graph in graphs[::4]:
        graph.candidates = graph.candidates + graph.candidates.roll(1, 1)
    model = PartialLabelClassifier(committee=[member]).fit(graphs)
    assert (model.predict(GRAPHS) == np.arange(48) % 3).mean() > 0.8
    model.save(tmp_path / "m.pt")
    loaded = PartialLabelClassifier.load(tmp_path / "m.pt")
    assert (loaded.predict_proba(NEW) == model.predict_proba(NEW)).all()
    assert type(clone(loaded).committee[0]) is type(member)


def test_a_foreign_type_needs_trust_and_changed_predictions_are_refused(tmp_path):
    model = PartialLabelClassifier(committee=["cheap", Voter()]).fit(GRAPHS)
    model.save(path := tmp_path / "m.pt")
    with pytest.raises(UserError, match=r"trusted=\['own_encoders.Voter'\]"):
        PartialLabelClassifier.load(path)
    for again in (
        PartialLabelClassifier.load(path, trusted=["own_encoders.Voter"]),
        pickle.loads(pickle.dumps(model)),
    ):
        assert (again.predict_proba(NEW) == model.predict_proba(NEW)).all()
    state = read_tensors(path)
    first = state["ensemble"]["members"]["Voter"]["models"][0]
    first |= {"version": "0.9", "logits": first["logits"].roll(1, 1)}
    write_tensors(path, state)
    with pytest.raises(UserError, match=r"scikit-learn 0\.9"):
        PartialLabelClassifier.load(path, trusted=["own_encoders.Voter"])


@pytest.mark.parametrize(
    ("member", "message"),
    [("forest", "has 'forest'"), (LinearRegression(), "not a classifier"), (GCN, "as `encoder`")],
)
def test_what_is_no_member_is_named(member, message):
    with pytest.raises(UserError, match=message):
        PartialLabelClassifier(committee=[member]).fit(GRAPHS)


def test_a_pipeline_and_a_readout_come_from_the_config(tmp_path):
    steps = "{_target_:sklearn.preprocessing.MinMaxScaler},{_target_:sklearn.svm.SVC,C:2}"
    pipeline = f"{{_target_:sklearn.pipeline.make_pipeline,name:svm,_args_:[{steps}]}}"
    readout = "readout=[std,{_target_:torch_geometric.nn.Set2Set,processing_steps:1}]"
    settings = f"committee=[{pipeline},network]", readout, "resolve_folds=0", "trainer.epochs=1"
    record = easy_run(tmp_path, *settings).execute()
    assert list(record["committee"]["weights"]) == ["svm", "network"]
    loaded = PartialLabelClassifier.load(tmp_path)
    assert loaded.committee[0][-1].C == 2
    assert loaded.score(easy_graphs(30, seed=3), list("abc" * 10)) > 0.9


def test_a_built_encoder_starts_from_its_weights_and_stays_as_it_is(tmp_path):
    encoder, gate = GCN(4, 8, 2), AttentionalAggregation(torch.nn.Linear(8, 1))
    encoder.convs[0].requires_grad_(False)
    before = {key: value.clone() for key, value in encoder.state_dict().items()}
    model = PartialLabelClassifier(encoder=encoder, readout=["max", gate], **ALONE).fit(GRAPHS)
    trained = model.model_.method.network.encoder.state_dict()
    torch.testing.assert_close(encoder.state_dict(), before, rtol=0, atol=0)
    assert [trained[key].equal(before[key]) for key in before] == [True, True, False, False]
    assert model.model_.features.mean is None
    assert model.transform(NEW).shape == (12, 16)
    model.save(path := tmp_path / "m.pt")
    with pytest.raises(UserError, match="your own GCN, but not its code"):
        PartialLabelClassifier.load(path)
    fresh = [GCN(4, 8, 2), AttentionalAggregation(torch.nn.Linear(8, 1))]
    loaded = PartialLabelClassifier.load(path, modules=fresh)
    assert (loaded.predict_proba(NEW) == model.predict_proba(NEW)).all()


def test_clipping_and_a_validation_set_of_ones_own():
    def loss(**settings):
        model = PartialLabelClassifier(**ALONE | settings).fit(GRAPHS, validation=range(18))
        assert model.audit_["splits"]["val"] == 18
        return model.result_["history"][-1]["loss"]

    assert loss(clip=1e-12) > 1 > 2 * loss()
    with pytest.raises(UserError, match="validation must mark"):
        PartialLabelClassifier().fit(GRAPHS, validation=[99])


@pytest.mark.parametrize(
    "settings",
    [
        *({"encoder": name} for name in ("residual", "gine", "arma", "gin", "gcn", "sage")),
        *({"method": name} for name in ("gpcd", "gpcd_plus", "arma", "proden", "lws", "vote")),
        *({"method": name} for name in ("pico", "dir", "ciga", "disc", "html", "ml_pll")),
        *({"method": name} for name in ("deer", "prism")),
    ],
    ids=str,
)
def test_our_own_parts_pass_the_check(settings):
    check_plugin(PartialLabelClassifier(**ALONE | settings))


@pytest.mark.parametrize(
    ("encoder", "fault"),
    [(Leaky, "depends on the others"), (Detached, "No gradient"), (Forgetful, "A loaded model")],
)
def test_the_check_finds_faults(encoder, fault):
    with pytest.raises(AssertionError, match=fault):
        check_plugin(PartialLabelClassifier(encoder=encoder, **ALONE))


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(node_network, "_MOST_EPOCHS", 60)
    monkeypatch.setattr(node_network, "FEWEST_EPOCHS", 60)


@pytest.mark.parametrize("member", ["network", NodeGCN(4, 3), NodeGCN, LogisticRegression()])
def test_members_for_nodes_pass_the_check_and_learn(member, briefly):
    check_plugin(model := NodeClassifier(committee=[member]))
    data = _one_graph()
    assert (model.fit(data).predict(data) == data.candidates.argmax(1).numpy()).mean() > 0.8


def test_the_network_learns_what_no_linear_model_can():
    """A node's class says whether its sign is that of its one neighbour."""
    x = torch.randn(400, 1, generator=torch.Generator().manual_seed(0)).sign()
    pairs = torch.stack([torch.arange(400), torch.arange(400) ^ 1])
    y = (x == x[pairs[1]]).flatten().long()
    data = Data(x, pairs, candidates=torch.eye(2)[y] * (torch.arange(400) < 200)[:, None])

    def accuracy(committee):
        return (NodeClassifier(committee=committee).fit(data).predict(data) == y.numpy())[
            200:
        ].mean()

    assert accuracy(["propagation"]) < 0.8 < 0.95 < accuracy("auto")


def test_where_edges_mislead_the_blend_takes_the_prediction_without_them(briefly):
    data = planted(signal=3.0)[0]
    edges = torch.randint(360, (2, 1000), generator=torch.Generator().manual_seed(0))
    junk = Data(data.x, edges, candidates=torch.eye(3)[torch.arange(360) % 3])
    model = NodeClassifier(committee=[NodeGCN]).fit(junk)
    assert model.choices_["NodeGCN"]["edges_cut"] > 0.5
    ours = (model.predict(junk) == np.arange(360) % 3).mean()
    for each in model.model_.ensemble.members["NodeGCN"].models:
        each.blend.weights.copy_(torch.tensor([1.0, 0.0]))
    assert ours > (model.predict(junk) == np.arange(360) % 3).mean() + 0.05


def test_a_graph_past_the_budget_goes_without_the_network(monkeypatch, caplog):
    monkeypatch.setattr(node_network, "_BUDGET", {"cpu": 1000})
    data = planted()[0]
    data.candidates = torch.eye(3)[torch.arange(360) % 3]
    assert list(NodeClassifier(device="cpu").fit(data).choices_["members"]) == ["propagation"]
    assert "committee=[cheap,forest,network]" in caplog.text


def test_a_plain_module_enters_the_node_benchmark(tmp_path, briefly):
    own = "model=gcn", "model._target_=own_encoders.NodeGCN", "~model.hidden", "~model.dropout"
    data = (
        "dataset._target_=cgi_graphs.load_noisy",
        "~dataset.neighbours",
        "committee=[own_encoders.NodeGCN]",
    )
    quick = "node_classifier=true", "trainer.epochs=30", "samples=2", f"out={tmp_path}"
    assert command("causal_inference", *own, *data, *quick) == 0
    record = read_record(tmp_path)
    assert list(record["node_classifier"]["members"]) == ["NodeGCN"]
    assert min(record["test_accuracy"][key] for key in ("cgi", "node_classifier")) > 0.5
    assert len(pd.read_csv(tmp_path / "predictions.csv")) == record["data"]["nodes"]
