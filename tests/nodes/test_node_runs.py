"""causal_inference.py with doubtful labels, and the model that it stores."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from command_line import command, refusal
from node_graphs import planted
from torch_geometric.data import Data

from gpcd import NodeClassifier
from gpcd.data import load_node_files, noise
from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.nodes import split_nodes
from gpcd.errors import UserError
from gpcd.experiments.node.predicting import predict_nodes
from gpcd.experiments.node.rivals import jaccard
from gpcd.records.record import read_nodes, read_record
from gpcd.reporting.tables.cgi import cgi_tables

QUICK = ["trainer.epochs=15", "samples=2"]
NOISY = ["dataset._target_=cgi_graphs.load_noisy", "~dataset.neighbours", *QUICK]
NAMES = np.array(["a", "b", "c"])
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def run(folder, *overrides):
    assert command("causal_inference", f"out={folder}", *overrides) == 0
    return read_record(folder)


def graph_files(folder, **tables):
    data, _ = planted()
    folder.mkdir(exist_ok=True)
    nodes = pd.DataFrame(data.x.numpy()).add_prefix("f")
    nodes.insert(0, "node", [f"n{node}" for node in range(360)])
    edges = pd.DataFrame(data.edge_index.T.numpy(), columns=["source", "target"]).map("n{}".format)
    for name, table in ({"nodes": nodes, "edges": edges} | tables).items():
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (folder / f"{name}.csv").write_text(text)
    return folder


def labels_in(path):
    return pd.read_csv(path, index_col="node").label


def right(labels):
    return np.mean([label == NAMES[int(node[1:]) % 3] for node, label in labels.items()])


def test_the_tutorial_goes_from_three_files_to_resolved_labels(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, names = (Path(__file__).parents[2] / "docs" / "nodes.md").read_text(encoding="utf-8"), {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S)[:3]:
        if language == "python":
            exec(code, names)
        else:
            assert command(*code.splitlines()[0].split()[1:]) == 0
    truth = names["topics"][names["topic"]]
    majority = names["votes"].groupby("node").label.agg(lambda votes: votes.mode()[0])
    assert (majority == truth[:120]).mean() < 0.85
    resolved = pd.read_csv("papers_run/resolved_labels.csv")
    assert list(resolved) == ["node", "label", "confidence"]
    for labels in (
        resolved.label,
        names["topics"][predict_nodes("papers_run", "papers").probabilities.argmax(1)],
        names["resolved"],
        names["predicted"],
    ):
        assert (labels == truth).mean() > 0.93
    assert pd.read_csv("papers_run/annotators.csv").dropna(subset="flag").annotator.tolist() == [
        "cy"
    ]


def test_candidates_reviews_and_a_grown_graph(tmp_path):
    sets = [f"n{i},{NAMES[i % 3]}|{NAMES[(i + 1 + i // 3 % 2) % 3]}" for i in range(120)]
    folder = graph_files(
        tmp_path / "in",
        labels="\n".join(["node,candidates", *sets]),
        reviewed="node,label\nn0,c\n",
        truth="\n".join(["node,label", *(f"n{i},{NAMES[i % 3]}" for i in range(60, 200))]),
    )
    record = run(out := tmp_path / "run", "dataset=files", f"dataset.path={folder}", *QUICK)
    resolved = labels_in(out / "resolved_labels.csv")
    assert resolved["n0"] == "c" and right(resolved) > 0.95
    assert "n0" not in labels_in(out / "review_queue.csv")
    assert record["test_nodes"] == 80 and record["test_accuracy"]["node_classifier"] > 0.95
    assert record["node_classifier"]["resolved"]["majority_vote"] == 0.5
    assert len(pd.read_csv(out / "trust.csv")) == 360 and not (out / "model.pt").exists()
    assert command("report", f"run={out}") == command("table", f"runs={out}") == 0
    assert pd.read_csv(out / "doubted_edges.csv").doubt.min() > 0.5

    written = pd.read_csv(out / "probabilities.csv")[list(NAMES)].to_numpy()
    dataset = load_node_files(folder)
    data = Data(x=dataset.x, edge_index=dataset.edge_index)
    np.testing.assert_allclose(NodeClassifier.load(out).predict_proba(data), written, atol=1e-3)
    with (folder / "nodes.csv").open("a") as nodes, (folder / "edges.csv").open("a") as edges:
        nodes.write("a1" + ",0" * 8 + "\n")  # it sorts before the others, which so all move
        edges.write("a1,n4\na1,n7\na1,n10\n")
    grown = predict_nodes(out, folder)
    assert (grown.listing.ids[-1], grown.listing.items[-1]) == ("a1", 0)
    assert grown.probabilities[0].argmax() == 1
    assert (grown.probabilities[1:121].argmax(1).numpy() == written[:120].argmax(1)).all()


def test_single_labels_are_all_resolved_and_cgi_takes_them_as_they_are(tmp_path):
    given = noise.wrong(torch.arange(180) % 3, 3, torch.Generator().manual_seed(1)).argmax(1)
    table = pd.DataFrame({"node": [f"n{i}" for i in range(180)], "label": NAMES[given]})
    folder = graph_files(tmp_path / "in", labels=table)
    assert load_node_files(folder).candidates is None
    record = run(tmp_path / "run", "dataset=files", f"dataset.path={folder}", *QUICK)
    assert record["node_classifier"]["labelled"] == 180
    assert right(labels_in(tmp_path / "run" / "resolved_labels.csv")) > 0.95


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ({"labels": "node,candidates\nn0,a|b\nm7,a"}, r"labels\.csv, row 3: there is no node 'm7'"),
        ({"labels": "node,label\nn0,a\nn1,b", "reviewed": "node,label\nn0,z"}, "none of the class"),
    ],
)
def test_bad_labels_are_named(tmp_path, tables, message):
    with pytest.raises(UserError, match=message):
        load_node_files(graph_files(tmp_path, **tables))


def test_votes_on_test_nodes_are_set_aside(tmp_path):
    rows = [f"n{i},a|b,{'test' if i < 2 else ''}" for i in range(8)]
    tables = {"labels": "\n".join(["node,candidates,split", *rows]), "truth": "node,label\nn0,a"}
    splits = split_nodes(load_node_files(graph_files(tmp_path, **tables)))
    assert splits[:2].tolist() == [TEST, UNKNOWN]
    assert sorted(splits[2:8].tolist()) == [TRAIN] * 3 + [VAL] * 3
    assert (splits[8:] == UNKNOWN).all()


def test_noise_and_rivals_never_see_a_test_label(tmp_path):
    settings = *NOISY, "noise=flip", "noise.q=0.4", "rivals=true", "+dataset.given=train_val_test"
    record = run(tmp_path / "a", *settings)
    run(tmp_path / "b", *settings[:-1], f"{settings[-1]}_shuffled")
    before, after = read_nodes(tmp_path / "a"), read_nodes(tmp_path / "b")
    assert (before["labels"] != after["labels"]).any()
    methods = [key for key in before if key.startswith("predicted_")]
    assert len(methods) == 10
    for key in methods:
        np.testing.assert_array_equal(before[key], after[key])
    resolved = record["node_classifier"]["resolved"]
    assert resolved["accuracy"] > resolved["majority_vote"] + 0.15
    (sheet,) = cgi_tables([record])
    row = dict(zip(sheet.header, sheet.rows[0], strict=True))
    assert row["Graph"].text == "digits, flip 0.4"
    assert row["GCN"].text == f"{100 * record['test_accuracy']['gcn']:.1f}"


def test_a_share_is_labelled_and_validation_labels_can_be_left_out(tmp_path):
    record = run(
        tmp_path, *NOISY, "labelled=0.4", "validation_labels=false", "node_classifier=true"
    )
    assert record["data"]["splits"] == {"train": 90, "val": 0, "test": 270}
    assert record["node_classifier"]["labelled"] == 90
    assert set(record["test_accuracy"]) == {"original", "node_classifier"}
    wrong = "causal_inference", f"out={tmp_path / 'other'}", *NOISY
    assert "noise.q" in refusal(*wrong, "noise=flip", "noise.q=2")


def test_jaccard_by_hand():
    x = torch.tensor([[1.0, 2, 0], [0, 3, 1], [0, 0, 0]])
    assert jaccard(x, torch.tensor([[0, 0, 2], [1, 2, 2]])).tolist() == pytest.approx([1 / 3, 0, 0])
