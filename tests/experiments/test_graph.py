import csv
from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
import torch

from builders import CPU, EASY, config_of, easy_run
from gpcd.data.dataset import TEST, TRAIN
from gpcd.errors import UserError
from gpcd.experiments.graph.data import prepare
from gpcd.experiments.graph.pruning import pruned
from gpcd.experiments.graph.run import plan_run
from gpcd.experiments.graph.schema import check_config
from gpcd.records.record import read_record
from gpcd.system.storage import read_tensors


def options(group):
    names = [file.name.removesuffix(".yaml") for file in (files("gpcd.configs") / group).iterdir()]
    return [f"{group}={name}" for name in sorted(names)]


def data_of(*overrides):
    return prepare(check_config(config_of(*EASY, *overrides)), CPU)


def weights(folder):
    return read_tensors(folder / "model.pt")["ensemble"]["members"]["network"]["weights"][0]


def test_what_a_run_leaves(tmp_path):
    record = easy_run(tmp_path, "method=cc", "trainer.epochs=8", "trainer.lr=1e-2").execute()
    assert record == read_record(tmp_path)
    assert record["test_accuracy"] > 0.9
    assert record["selection"]["criterion"] == "accuracy"
    assert (
        sum(map(sum, record["test_classes"]["confusion"])) == record["data"]["splits"]["test"] == 12
    )
    resolved = list(csv.DictReader((tmp_path / "resolved_labels.csv").read_text().splitlines()))
    assert list(resolved[0]) == ["graph", "label", "confidence"]
    assert np.mean([row["label"] == "abc"[int(row["graph"]) % 3] for row in resolved]) > 0.9
    queue = list(csv.DictReader((tmp_path / "review_queue.csv").read_text().splitlines()))
    blind = (tmp_path / "audit_sample.csv").read_text().splitlines()
    others = [row for row in resolved if row["graph"] not in {line.split(",")[0] for line in blind}]
    doubtful = sorted(c for row in others if (c := float(row["confidence"])) <= 0.9995)
    assert 0 < len(doubtful) < len(others)
    assert [float(row["confidence"]) for row in queue] == doubtful[:20]


@pytest.mark.parametrize("choice", [*options("noise"), *options("encoder"), *options("recipe")])
def test_every_noise_encoder_and_recipe_runs(tmp_path, choice):
    settings = choice, "dataset.nearest=[[1],[2],[0]]", "trainer.epochs=3", "method=gpcd_no_aux"
    losses = [entry["loss"] for entry in easy_run(tmp_path, *settings).execute()["history"]]
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("choice", options("dataset"))
def test_every_data_set_has_a_valid_config(choice):
    needed = {"dataset=files": ["dataset.path=somewhere"], "dataset=tu": ["dataset.name=MUTAG"]}
    config = plan_run(config_of(choice, *needed.get(choice, []))).config
    real_labels = choice in ("dataset=files", "dataset=lost", "dataset=birdsong")
    assert config["method"]["name"] == ("gpcd_plus" if real_labels else "gpcd")
    if choice.startswith(("dataset=graph_", "dataset=collab", "dataset=reddit")):
        assert config["trainer"]["lr"] == 1e-4
        assert config["trainer"]["epochs"] == (55 if "reddit" in choice else 25)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("+trainer.lrr=1", "no setting trainer.lrr. Did you mean trainer.lr"),
        ("+sed=1", "Did you mean seed"),
        ("trainer.lr=abc", "trainer.lr='abc' is not valid"),
        ("trainer.lr=nan", "finite"),
        ("trainer.epochs=0", "greater than or equal to 1"),
        ("method.threshold=1.5", "method.threshold=1.5"),
        ("encoder.widths=[]", "encoder.widths"),
        ("readout=[middle]", "readout"),
        ("dataset.features=degree", "dataset.features"),
        ("split.val=0.95", "nothing to train on"),
        ("method._target_=nowhere.Nothing", "Cannot import"),
        ("dataset=files", "dataset.path is required"),
    ],
)
def test_a_bad_config_fails_before_any_work(override, message):
    with pytest.raises(UserError, match=message):
        plan_run(config_of(override))


def test_split_and_noise_have_streams_of_their_own():
    base = data_of()
    other_method, other_noise, other_split = map(
        data_of, ["method=cc", "noise=flip", "split.val=0.3"]
    )
    assert base.describe() == other_method.describe()
    assert torch.equal(base.splits, other_noise.splits)
    assert torch.equal(base.candidates, other_split.candidates)
    reseeded = data_of("seed=1")
    assert not torch.equal(base.splits, reseeded.splits)
    assert not torch.equal(base.candidates, reseeded.candidates)


@pytest.mark.parametrize(
    ("settings", "reads_truth"),
    [
        (["method=gpcd"], False),
        (["method=gpcd_plus"], False),
        (["method=gpcd_plus", "oracle=curves"], False),
        (["method=gpcd_plus", "knowledge.true_labels=10"], True),
        (["method=supervised"], True),
    ],
)
def test_true_labels_reach_training_only_where_declared(
    tmp_path, monkeypatch, settings, reads_truth
):
    data, settings = data_of(), [*settings, "noise=auto", "trainer.epochs=2"]
    for name, changed in ("same", -1), ("test", TEST), ("train", TRAIN):
        y = (data.dataset.y + (data.splits == changed)) % 3
        dataset = replace(data.dataset, y=y, candidates=data.candidates)
        monkeypatch.setattr("gpcd.experiments.graph.data.load_dataset", lambda *_, d=dataset: d)
        easy_run(tmp_path / name, *settings).execute()
    same, test, train = (
        weights(tmp_path / name)["network.head.2.bias"] for name in ("same", "test", "train")
    )
    assert torch.equal(same, test)
    assert torch.equal(same, train) != reads_truth


def test_a_prior_is_used_or_refused():
    settings = "dataset=graph_twitter", "knowledge=prior"
    run = plan_run(config_of(*settings, "method=gpcd_plus"))
    assert run.config["knowledge"]["prior"] == [0.25, 0.5, 0.25]
    with pytest.raises(UserError, match="cc cannot use a prior"):
        plan_run(config_of(*settings, "method=cc"))


def test_the_folder_follows_what_decides_the_result(tmp_path):
    folder = plan_run(config_of()).folder
    assert plan_run(config_of("device=cpu", "trainer.progress=false")).folder == folder
    assert plan_run(config_of("method.power=2")).folder != folder
    own = config_of("dataset=files", f"dataset.path='{tmp_path}'")
    (tmp_path / "edges.csv").write_text("graph,source,target\n1,a,b\n")
    (tmp_path / "labels.csv").write_text("graph,label\n1,a\n")
    before = plan_run(own).folder
    (tmp_path / "predicted.csv").write_text("unrelated")
    assert plan_run(own).folder == before
    (tmp_path / "labels.csv").write_text("graph,label\n1,b\n")
    assert plan_run(own).folder != before


@pytest.mark.parametrize("overrides", [EASY, ["dataset=motif", "dataset.graphs_per_class=5"]])
def test_pruning_touches_training_graphs_only(overrides):
    data = prepare(check_config(config_of(*overrides)), CPU)
    before, after, train = data.graphs.sizes, pruned(data, 0, CPU).sizes, data.splits == TRAIN
    assert torch.equal(before[~train], after[~train])
    assert after.min() >= 1
    assert after.sum() < before.sum()
    assert data.dataset.causal_nodes is None or (after[train] == 5).all()


def test_the_ceiling_is_the_same_under_any_noise(tmp_path):
    for noise in "random", "flip":
        run = easy_run(tmp_path / noise, "method=supervised", f"noise={noise}", "trainer.epochs=3")
        run.execute()
    torch.testing.assert_close(weights(tmp_path / "random"), weights(tmp_path / "flip"))
