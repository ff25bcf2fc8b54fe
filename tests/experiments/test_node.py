import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch
from cgi_graphs import load_noisy
from command_line import command, refusal
from torch_geometric.data import Data

from gpcd.cgi import APPNP, CausalInference
from gpcd.records.record import read_nodes, read_record
from gpcd.system.storage import read_tensors

CONFIGS = Path(__file__).parents[2] / "configs" / "cgi"
QUICK = ["trainer.epochs=20", "samples=3"]
OWN = ["dataset._target_=cgi_graphs.load_noisy", "~dataset.neighbours", *QUICK]
SPLIT = "+dataset.given=train_val_test"


def run(folder, *overrides):
    assert command("causal_inference", f"out={folder}", *OWN, *overrides) == 0
    return read_record(folder)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compared")
    run(folder, SPLIT, "compare=true", "folds=2")
    return folder


def test_the_record_agrees_with_the_stored_arrays(compared):
    record, arrays = read_record(compared), read_nodes(compared)
    y, test = arrays["labels"], arrays["test_mask"]
    before, alone = (arrays[name].argmax(1) == y for name in ("original", "isolated"))
    accuracy = dict(record["test_accuracy"])
    assert accuracy.pop("oracle") == pytest.approx((before | alone)[test].mean())
    assert len(accuracy) == 12
    for name, value in accuracy.items():
        assert value == pytest.approx((arrays[f"predicted_{name}"] == y)[test].mean())
    after = arrays["choice"] == y
    assert record["fixed"]["cgi"] == (after & ~before)[test].sum()
    assert record["broken"]["cgi"] == (before & ~after)[test].sum()
    assert accuracy["cgi"] == accuracy["stacked"] > accuracy["original"]
    assert record["assessment"]["nodes"] == arrays["val_mask"].sum()
    np.testing.assert_allclose(arrays["transition"].sum(1), 1)


def test_nodes_without_a_labelled_neighbour_are_scored_apart(tmp_path):
    record = run(tmp_path, "compare=[control]", "train_per_class=9", "validation_size=60")
    arrays, edges = read_nodes(tmp_path), load_noisy().edge_index.T.tolist()
    labelled = arrays["train_mask"] | arrays["val_mask"]
    near = {target for source, target in edges if labelled[source]}
    nodes = [node for node in np.flatnonzero(arrays["test_mask"]) if node not in near]
    found = record["no_labelled_neighbour"]
    assert 0 < found["test_nodes"] == len(nodes) < record["test_nodes"]
    assert set(found["test_accuracy"]) == {
        "original",
        "self",
        "ensemble",
        "cgi",
        "control",
        "oracle",
    }
    right = arrays["predicted_control"] == arrays["labels"]
    assert found["test_accuracy"]["control"] == pytest.approx(right[nodes].mean())


def test_the_best_epoch_is_kept_only_for_the_model_that_has_validation_nodes(tmp_path):
    for keep in ("last", "best"):
        run(tmp_path / keep, SPLIT, "compare=[retrained]", "trainer.lr=0.5", f"trainer.keep={keep}")
    last, best = (read_nodes(tmp_path / keep) for keep in ("last", "best"))
    hits = [(a["predicted_original"] == a["labels"])[a["val_mask"]].sum() for a in (last, best)]
    assert hits[1] > hits[0]
    np.testing.assert_array_equal(last["predicted_retrained"], best["predicted_retrained"])


def test_predictions_keep_the_users_ids_and_class_names(compared):
    with (compared / "predictions.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    names = ["NA", "'=1+1", "négatif"]
    assert rows[7]["node"] == "007"
    assert [row["label"] for row in rows] == [names[c] for c in read_nodes(compared)["choice"]]
    assert all((row["trusted"] == "original") == (row["label"] == row["original"]) for row in rows)


def test_the_saved_model_and_chooser_repeat_the_run(compared):
    model, dataset = APPNP(8, 3), load_noisy()
    model.load_state_dict(read_tensors(compared / "model.pt")["weights"])
    data = Data(x=dataset.x, edge_index=dataset.edge_index, edge_weight=dataset.edge_weight)
    labels = CausalInference.load(compared / "chooser.npz", model).predict(data).labels
    assert labels.tolist() == read_nodes(compared)["choice"].tolist()


def test_test_labels_reach_no_method(compared, tmp_path):
    run(tmp_path, f"{SPLIT}_shuffled", "compare=true", "folds=2")
    before, after = read_nodes(compared), read_nodes(tmp_path)
    assert [key for key in before if not np.array_equal(before[key], after[key])] == ["labels"]


@pytest.mark.parametrize(
    ("override", "same"),
    [
        ("chooser=svm", ("original", "svm")),
        ("chooser.intervention=false", ("original", "control")),
        ("cross_fit=true", ("retrained", "cross_fitted")),
    ],
)
def test_a_method_alone_scores_as_it_does_in_the_comparison(override, same, compared, tmp_path):
    alone = run(tmp_path, SPLIT, override, "folds=2")["test_accuracy"]
    together = read_record(compared)["test_accuracy"]
    assert [alone["original"], alone["cgi"]] == [together[name] for name in same]


@pytest.mark.parametrize("model", sorted(path.stem for path in (CONFIGS / "model").iterdir()))
def test_every_model_runs_on_partly_labelled_nodes(model, tmp_path):
    record = run(tmp_path, f"model={model}", "+dataset.unknown=50", "cross_edges=0.1")
    everything = {"original", "self", "ensemble", "cgi", "oracle"}
    assert set(record["test_accuracy"]) == ({"original"} if model == "mlp" else everything)
    assert record["test_accuracy"]["original"] > 0.45
    assert record["task"]["split"] == "random"
    assert sum(record["data"]["splits"].values()) == 400


def test_without_test_or_validation_nodes(tmp_path, capsys):
    only = [*OWN, "+dataset.given=train", f"out={tmp_path / 'a'}"]
    assert "cross_fit=true" in refusal("causal_inference", *only)
    record = run(tmp_path / "b", "+dataset.given=train", "cross_fit=true")
    assert record["test_accuracy"]["cgi"] is None
    assert "No test node has a label" in capsys.readouterr().out


def test_the_default_runs_offline(tmp_path, capsys):
    assert command("causal_inference", f"runs={tmp_path}", *QUICK) == 0
    (result,) = tmp_path.glob("cgi/digits/appnp/stacked/*/result.json")
    assert json.loads(result.read_text())["test_accuracy"]["cgi"] > 0.9
    assert "cross-validation on 500 held-out nodes" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("experiment", "count"), [("table1", 3), ("table2", 6), ("table3", 4), ("more_graphs", 2)]
)
def test_every_experiment_plans_its_runs(experiment, count, tmp_path, capsys):
    arguments = ["-m", f"experiment={experiment}", "seed=0", "dry_run=true", f"runs={tmp_path}"]
    assert command("causal_inference", *arguments) == 0
    assert f"{count} runs" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("split=public", "no public split"),
        ("split=time", "split='time' is not valid"),
        ("cross_edges=-1", "cross_edges=-1 is not valid"),
        ("cross_edges=99", "Lower cross_edges"),
        ("model.hidden=0", "model.hidden=0 is not valid"),
        ("model._target_=builtins.print", "must subclass Module"),
        ("+trainer.epoch=3", "Did you mean trainer.epochs"),
        ("cross_fit=true compare=true", "already includes"),
        ("compare=[forest]", "is not valid"),
        ("cross_fit=true trainer.keep=best", "needs validation nodes"),
        ("chooser.penalty=0", "penalty must be a positive number"),
        ("trainer.lr=1e30", "Lower the learning rate"),
    ],
)
def test_mistakes_end_in_one_message(overrides, message, tmp_path):
    assert message in refusal("causal_inference", f"out={tmp_path}", *OWN, *overrides.split())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_on_cuda(tmp_path):
    # On a random split the gain is within the noise, on a CPU too. On this one it is 3 to 8 points.
    record = run(tmp_path, SPLIT, "device=cuda", "compare=true")
    accuracy = record["test_accuracy"]
    assert record["machine"]["device"] == torch.cuda.get_device_name()
    assert min(accuracy["cgi"], accuracy["cross_fitted"]) > accuracy["original"]
