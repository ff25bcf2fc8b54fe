"""Arrays and tables go in, and the same rows come out."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import torch
from command_line import command, refusal
from node_graphs import planted
from sklearn.model_selection import cross_val_predict
from sklearn.utils.estimator_checks import parametrize_with_checks

from gpcd import NodeClassifier, PartialLabelClassifier
from gpcd.errors import UserError
from gpcd.records import read_record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Y = np.arange(60) % 3
NAMES = np.array(["cat", "dog", "eel"])[Y]
X = (np.random.default_rng(0).normal(size=(60, 3)) + 2.5 * np.eye(3)[Y]).round(3)
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
QUICK = {"method": "cc", "committee": "none", "epochs": 6, "lr": 0.03, "average": 0.0}
QUICK |= {"encoder_settings": {"widths": [8]}, "features": "given", "validation_share": 0}


@parametrize_with_checks([PartialLabelClassifier(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_every_form_of_features_and_labels_gives_the_same():
    def fitted(x, y=None, **labels):
        return PartialLabelClassifier(**QUICK).fit(x, y, **labels).predict_proba(x)

    long = pd.DataFrame({"item": range(60), "label": NAMES})
    expected = fitted(X, Y)
    assert (expected.argmax(1) == Y).mean() > 0.85
    for other in (
        fitted(scipy.sparse.coo_array(X), NAMES),
        fitted(X.tolist(), np.eye(3)[Y]),
        fitted(torch.tensor(X), [[name] for name in NAMES[:-1]] + [["eel", "eel"][:1]]),
        fitted(FRAME, pd.Series(NAMES)),
        fitted(FRAME.assign(label=NAMES), Y[::-1]),
        fitted(FRAME, votes=long),
    ):
        assert other == pytest.approx(expected, abs=1e-4)


def test_minus_one_needs_a_word():
    y = np.where(np.arange(60) < 40, Y, -1)
    with pytest.raises(UserError, match=r"dataset_settings=\{'missing': \['-1'\]\}"):
        PartialLabelClassifier(**QUICK).fit(X, y)
    model = PartialLabelClassifier(**QUICK, classes=[0, 1, 2]).fit(X, y)
    assert model.audit_["splits"]["train"] == 40


def test_votes_survive_cross_validation():
    model, wide = PartialLabelClassifier(**QUICK), pd.DataFrame({"ann": NAMES, "bo": NAMES})
    long = wide.melt(ignore_index=False, var_name="annotator", value_name="label")
    long = long.rename_axis("graph").reset_index()
    for x, votes in ((X, wide), (FRAME, long)):
        assert (cross_val_predict(model, x, cv=2, params={"votes": votes}) == NAMES).mean() > 0.8
    with pytest.raises(UserError, match="To cross-validate"):
        cross_val_predict(model, X, cv=2, params={"votes": long})
    with pytest.raises(UserError, match="by position or by the table's index"):
        model.fit(FRAME[::-1], votes=long)


def test_nodes_take_arrays():
    data, y = planted()
    labels = [int(label) if node < 180 else None for node, label in enumerate(y)]
    edges = scipy.sparse.coo_array((np.ones(data.num_edges), tuple(data.edge_index.numpy())))
    model = NodeClassifier(committee=["propagation"])
    expected = model.fit(data, labels).predict_proba(data)
    assert (expected.argmax(1) == y.numpy()).mean() > 0.9
    for pair in (
        (pd.DataFrame(data.x.numpy()), data.edge_index.T.numpy()),
        (scipy.sparse.csr_array(data.x.numpy()), edges),
    ):
        assert model.fit(pair, labels).predict_proba(pair) == pytest.approx(expected, abs=1e-3)


def train(path, out, *more):
    return command("train", "dataset=files", f"dataset.path={path}", f"out={out}", *more)


def test_one_csv_trains_and_its_rows_come_back_in_order(tmp_path):
    ids = [f"s{i}" for i in range(60)][::-1]
    table = FRAME.assign(
        id=ids, lab_no=range(100, 160), text=[f"a {n}" for n in NAMES], label=NAMES
    )
    table.to_csv(path := tmp_path / "pets.csv", index=False)
    run, out = tmp_path / "run", tmp_path / "out.csv"
    assert train(path, run, "committee=[cheap]", "dataset.columns.description=text") == 0
    resolved = pd.read_csv(run / "resolved_labels.csv")
    assert resolved.graph.tolist() == ids and resolved.lab_no.equals(table.lab_no)
    assert (resolved.label == NAMES).mean() > 0.9
    assert pd.read_csv(run / "review_sheet.csv").description.str.startswith("a ").all()

    table.assign(a=table.a.mask(table.index == 3)).to_csv(new := tmp_path / "new.csv", index=False)
    assert command("predict", f"run={run}", f"input={new}", f"out={out}", "keep=[label,B]") == 0
    found = pd.read_csv(out)
    assert list(found) == ["graph", "label", "confidence", "label_input", "b"]
    assert found.graph.tolist() == ids and found.b.equals(table.b) and pd.isna(found.label[3])
    same = PartialLabelClassifier.load(run).predict(table) == found.label
    assert same.sum() == 59
    assert "no such column" in refusal(
        "predict", f"run={run}", f"input={new}", f"out={out}", "keep=[z]"
    )


def test_a_node_folder_trains(tmp_path):
    data, y = planted()
    (folder := tmp_path / "net").mkdir()
    pd.DataFrame(data.edge_index.T, columns=["source", "target"]).to_csv(
        folder / "edges.csv", index=False
    )
    pd.DataFrame({"node": range(180), "label": y[:180]}).to_csv(folder / "labels.csv", index=False)
    run = tmp_path / "run"
    assert train(folder, run, "committee=[propagation]") == 0
    resolved = pd.read_csv(run / "resolved_labels.csv")
    assert (resolved.label == resolved.node % 3).mean() > 0.95 and not (
        run / "chooser.npz"
    ).exists()
    assert command("predict", f"run={run}", f"input={folder}", f"out={tmp_path}/p.csv") == 0
    assert "encoder is for whole graphs" in train(folder, tmp_path / "other", "encoder=gin")


@pytest.mark.parametrize("setting", ["dataset.targets=[pet,big]", "dataset.multilabel=true"])
def test_several_targets_are_one_model(setting, tmp_path):
    big = np.where(X[:, 0] > 0.8, "big", "")
    table = FRAME.assign(pet=np.where(np.arange(60) % 7, NAMES, ""), big=(X[:, 0] > 0.8) * 1)
    expected = {"pet": NAMES, "big": table.big}
    if "multilabel" in setting:
        table = FRAME.assign(label=[f"{a}|{b}" for a, b in zip(NAMES, big, strict=True)])
        expected = {
            name: np.where((name == NAMES) | (big == name), "yes", "no")
            for name in ("big", "cat", "dog", "eel")
        }
    table.to_csv(path := tmp_path / "t.csv", index=False)
    wrong = {"pet": "eel", "big": "no"}
    name = next(iter(expected))
    pd.DataFrame({"graph": [4], "target": [name], "label": [wrong[name]]}).to_csv(
        tmp_path / "reviewed.csv", index=False
    )
    brief = "trainer.epochs=2", "resolve_folds=2", "split.test=0.3", "encoder.widths=[8]"
    run = tmp_path / "run"
    assert train(path, run, setting, *brief) == 0
    record = read_record(run)
    assert list(record["targets"]) == list(expected)
    assert record["test_auc"] == pytest.approx(
        np.mean([t["test_auc"] for t in record["targets"].values()])
    )
    assert record["test_auc"] > 0.85
    assert pd.read_csv(run / "resolved_labels.csv")[name][3] == wrong[name]
    assert command("predict", f"run={run}", f"input={path}", f"out={tmp_path}/p.csv") == 0
    found = pd.read_csv(tmp_path / "p.csv")
    assert all((found[name] == labels).mean() > 0.8 for name, labels in expected.items())
    assert command("table", f"runs={run}", "metric=auc") == 0
    assert command("report", f"run={run}") == 0
    assert (run / "report.html").read_text(encoding="utf-8").count("<h3>The queue") == len(expected)
    assert command("resolve", f"run={run}", f"target={name}", f"out={tmp_path}/round") == 0
    assert pd.read_csv(tmp_path / "round/resolved_labels.csv").label[3] == wrong[name]
