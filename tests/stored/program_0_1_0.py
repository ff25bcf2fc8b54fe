"""A user's program, written against the docs of release 0.1.0. It must run unchanged for ever.

`gpcd(...)` is the command, as the test provides it. The program starts in an empty folder.
"""

import csv
from pathlib import Path

import networkx as nx
import torch
from sklearn.base import clone
from torch_geometric.data import Data
from torch_geometric.nn import GCN

from gpcd import PartialLabelClassifier, metrics
from gpcd.causes import Nodes, extract_causes, match_causes
from gpcd.cgi import CausalInference, Evidence, intervene
from gpcd.data import from_networkx, load_files, load_motif, noise, read_new_graphs
from gpcd.data.fetch import fetch
from gpcd.data.nodes import add_cross_edges, load_digits
from gpcd.data.text.corpora import CORPORA
from gpcd.errors import TrainingDiverged, UserError
from gpcd.explain import inspect_causes
from gpcd.explain.pyg import pyg_explainer
from gpcd.graphs import GraphBatch
from gpcd.losses import (
    candidate_cross_entropy,
    candidate_weights,
    cause_vote_loss,
    cause_votes,
    cc_loss,
    guidance_loss,
    node_level_loss,
    proden_weights,
)
from gpcd.methods import Method, Task
from gpcd.nn import ARMAEncoder, Network
from gpcd.records import read_record
from gpcd.settings import Share

SHAPES = {"ring": nx.cycle_graph, "star": nx.star_graph, "wheel": nx.wheel_graph}
CLASSES = list(SHAPES)
LABELS = CLASSES * 20


class Smoothed(Method):
    merges_nodes = True

    def __init__(self, task: Task, momentum: Share = 0.9) -> None:
        super().__init__(task)
        self.momentum = momentum
        self.register_buffer("targets", candidate_weights(task.candidates))

    def loss(self, batch: GraphBatch):
        logits = self(batch)
        belief = proden_weights(logits, batch.candidates)
        targets = belief.lerp(self.targets[batch.sample_id], self.momentum)
        self.targets[batch.sample_id] = targets
        return {"ce": candidate_cross_entropy(logits, targets)}


def shape(number):
    return SHAPES[LABELS[number]](6 + number % 7)


def votes(number):
    return [LABELS[number], LABELS[number], CLASSES[number // 3 % 3]]


def rows(path):
    return list(csv.reader(Path(path).read_text(encoding="utf-8").splitlines()))


def estimator():
    graphs = [from_networkx(shape(n), votes(n), classes=CLASSES) for n in range(60)]
    small = {"classes": CLASSES, "epochs": 15, "encoder_settings": {"widths": [32, 16]}}
    model = clone(PartialLabelClassifier(**small, random_state=1)).fit(graphs)
    assert list(model.predict(graphs)) == list(model.resolve(graphs)) == LABELS
    assert model.score(graphs, LABELS) == 1 > model.score(graphs) > 0.5
    assert set(model.result_) >= {"criterion", "best_epoch", "history", "report"}
    assert isinstance(model.audit_["warnings"], list)
    model.save("shapes.pt")
    assert list(PartialLabelClassifier.load("shapes.pt").predict(graphs[:3])) == CLASSES
    known = [label if n < 6 else None for n, label in enumerate(LABELS)]
    resolved = model.fit_resolve_proba(graphs, folds=2, true_labels=known)
    assert resolved.shape == (60, 3) and resolved[:6].max(1).tolist() == [1] * 6

    own = PartialLabelClassifier(Smoothed, method_settings={"momentum": 0.5}, encoder="gcn")
    assert own.set_params(epochs=2).fit(graphs).predict_proba(graphs).shape == (60, 3)

    model = PartialLabelClassifier("gpcd", classes=CLASSES, epochs=10, average=0).fit(graphs)
    star = model.explain(graphs)[1]
    assert star.scores.shape == (8, 3) and len(star.for_predicted) == len(star.causes) == 8
    assert all(cause.size > 0 for cause in inspect_causes(model, graphs, nearest=3))
    explainer = pyg_explainer(model)
    data = explainer.model.prepare(graphs[:3])
    assert len(explainer(data.x, data.edge_index, batch=data.batch).node_mask) == len(data.x)


def tensors():
    logits = torch.tensor([[2.0, 0, 0], [0, 0, 2]])
    candidates, y = torch.tensor([[1, 1, 0], [0, 2, 1]]), torch.tensor([0, 1])
    assert metrics.accuracy(logits, y) == 0.5
    assert metrics.covering_rate(logits, candidates) == 1
    assert abs(metrics.vote_share(logits, candidates) - 5 / 12) < 1e-6
    assert abs(metrics.candidate_likelihood(logits, candidates) + 0.112617) < 1e-5
    assert abs(metrics.approximated_accuracy(logits, candidates) - 0.880797) < 1e-5
    assert abs(cc_loss(logits, candidates) - 0.112617) < 1e-5
    assert noise.none(y, 3).tolist() == [[1, 0, 0], [0, 1, 0]]

    torch.manual_seed(0)
    batch, embeddings = torch.tensor([0, 0, 0, 1, 1]), torch.rand(5, 16, requires_grad=True)
    delta = torch.nn.Sequential(torch.nn.Linear(16, 3), torch.nn.Tanh())
    scores = delta(embeddings)
    causes = extract_causes([Nodes(embeddings, scores)], threshold=0.15)
    ballots = cause_votes(delta(causes.centres), match_causes(embeddings, causes.centres, 0.8))
    loss = node_level_loss(scores, batch, candidates) + guidance_loss(scores, ballots, batch)
    (loss + cause_vote_loss(ballots, batch, candidates, power=3)).backward()
    assert embeddings.grad.any()

    graph = load_motif(bias=0.6, graphs_per_class=2, seed=0).graphs.to_data(0)
    network = Network(ARMAEncoder(graph.x.size(1), widths=[4]), 3, ["mean", "max"])
    assert network(GraphBatch.from_tensors(graph.x, graph.edge_index)).shape == (1, 3)
    assert fetch() == [] and CORPORA["sst2"].files
    assert issubclass(TrainingDiverged, UserError) and issubclass(UserError, ValueError)


def causal_inference():
    digits = add_cross_edges(load_digits(), 0.5)
    data = Data(x=digits.x, edge_index=digits.edge_index, y=digits.y)
    part = torch.arange(data.num_nodes) % 7
    train, val = part < 1, (part >= 1) & (part < 3)
    torch.manual_seed(0)
    model = GCN(64, 16, num_layers=2, out_channels=10)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(20):
        optimiser.zero_grad()
        logits = model(data.x, data.edge_index)
        torch.nn.functional.cross_entropy(logits[train], data.y[train]).backward()
        optimiser.step()
    cgi = CausalInference(model).fit(data, val, train)
    result = cgi.predict(data)
    assert (result.labels == data.y).float().mean() > 0.6 and str(cgi.assessment_)
    cgi.save("cgi.npz")
    assert CausalInference.load("cgi.npz", model).predict(data).labels.shape == data.y.shape
    assert CausalInference(intervene(model, data), "svm").fit(data, val, train)
    given = Evidence.from_predictions(result.original.numpy(), result.isolated.numpy())
    assert len(CausalInference(given).fit(data, val).predict(data).labels) == 1797


def commands(gpcd):
    Path("shapes").mkdir()
    edges = [f"{n},{u},{v}" for n in range(60) for u, v in shape(n).edges]
    ballots = [f"{n},{v},{who}" for n in range(60) for v, who in zip(votes(n), "ABC", strict=True)]
    Path("shapes/edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    Path("shapes/labels.csv").write_text("\n".join(["graph,label,annotator", *ballots]))
    data = load_files("shapes", classes=CLASSES, directed=False, repeated_edges="merge")
    assert data.candidates[0].tolist() == [3, 0, 0]
    assert read_new_graphs("shapes", data.reader).ids == data.ids

    gpcd(
        "train dataset=files dataset.path=shapes out=run encoder.widths=[32,16] trainer.epochs=15 "
        "resolve_folds=2 method.node_weight=0.5 readout=[mean] trainer.average=0.9"
    )
    gpcd("predict run=run input=shapes out=predicted.csv")
    for path in ("run/resolved_labels.csv", "predicted.csv"):
        assert rows(path)[0] == ["graph", "label", "confidence"]
        assert [row[1] for row in rows(path)[1:]] == LABELS
    queue = ["graph", "label", "confidence", "runner_up", "candidates", "predicted"]
    assert rows("run/review_queue.csv")[0] == queue
    keys = """test_accuracy test_classes selection val history resolved_training_labels data audit
        ceiling report config versions machine seconds format_version"""
    assert set(read_record("run")) >= set(keys.split())
    gpcd("report run=run")

    small = "dataset=motif dataset.graphs_per_class=10 encoder.widths=[8] trainer.epochs=1"
    gpcd(f"train -m {small} method=arma,cc seed=range(2) runs=sweep")
    gpcd("table runs=sweep export=results.jsonl")
    gpcd("table runs=results.jsonl split=val")
    gpcd("causal_inference cross_edges=0.3 trainer.epochs=3 samples=2 out=nodes")
    assert read_record("nodes")["test_accuracy"]
