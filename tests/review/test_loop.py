"""The review loop and `gpcd compare`, from files and from Python, as a user goes through them."""

import json
import shutil

import pandas as pd
import pytest
import torch
from command_line import command, refusal
from crowds import MIXED, crowd, opinion, table_of
from torch_geometric.data import Data

from gpcd import PartialLabelClassifier
from gpcd.records import read_record

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
N, CLASSES = 300, ["cat", "dog", "eel"]
IDS = [f"g{n:03}" for n in range(N)]
Y, VOTES = crowd(MIXED, items=N, each=4)
X, TABLE = opinion(Y, strength=1.2), table_of(VOTES, IDS, CLASSES)
GOLD = pd.Series([CLASSES[y] for y in Y], pd.Index(IDS, name="graph"), name="label")


def read(path):
    return pd.read_csv(path, index_col=0, keep_default_na=False)


def train(data, *settings):
    out = data.with_name(f"{data.name}_run")
    quick = "trainer.epochs=3", "trainer.progress=false", "resolve_folds=2"
    assert (
        command("train", "dataset=files", f"dataset.path={data}", f"out={out}", *quick, *settings)
        == 0
    )
    return out


def folder(path, votes=TABLE):
    path.mkdir()
    pd.DataFrame(X.numpy(), GOLD.index, list("abc")).to_csv(path / "graphs.csv")
    votes.to_csv(path / "labels.csv", index=False)
    return path


def right(run):
    return read(run / "resolved_labels.csv").label == GOLD


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    data = folder(tmp_path_factory.mktemp("crowd") / "pets")
    GOLD.to_csv(data.with_name("pets.gold.csv"))
    return train(data)


def test_a_run_flags_the_spammers_and_queues_its_errors(first):
    flags = read(first / "annotators.csv").flag
    assert dict(flags[flags != ""]) == {"guesser": "spam", "constant": "spam"}
    queue = read(first / "review_queue.csv").index
    assert right(first).mean() > 0.87 and right(first)[queue].mean() < 0.75
    assert read_record(first)["review"]["audit"] is None


def test_filled_sheets_are_final_and_give_the_accuracy(first, tmp_path):
    sheets = pd.concat([read(first / f"{name}.csv") for name in ("review_sheet", "audit_sample")])
    sheets["label"] = GOLD
    data = folder(tmp_path / "pets")
    sheets.to_csv(data / "reviewed.csv")
    run, asked = train(data), sheets.index.unique()
    assert (
        right(run)[asked].all() and (read(run / "resolved_labels.csv").confidence[asked] == 1).all()
    )
    assert right(run).drop(asked).mean() > right(first).drop(asked).mean() - 0.02
    assert read(run / "review_queue.csv").index.intersection(asked).empty
    record = read_record(run)
    audit = record["review"]["audit"]
    assert audit["sample"] == 30 and audit["low"] <= right(run).mean() <= audit["high"]
    assert record["test_accuracy"] is None and record["review"]["answers"] == len(asked)


@pytest.mark.parametrize("signed", [True, False])
def test_the_queue_answered_in_truth_csv_does_no_harm(first, tmp_path, signed):
    votes = TABLE if signed else TABLE.drop(columns="annotator")
    before = first if signed else train(folder(tmp_path / "unsigned", votes))
    asked, data = read(before / "review_queue.csv").index, folder(tmp_path / "pets", votes)
    GOLD[asked].to_csv(data / "truth.csv")
    run = train(data, "knowledge.true_labels=all")
    assert right(run)[asked].all()
    assert right(run).drop(asked).mean() > right(before).drop(asked).mean() - 0.02
    assert read(run / "review_queue.csv").index.intersection(asked).empty
    assert read_record(run)["review"]["audit"] is None


def test_the_estimator_takes_a_table_of_votes(tmp_path):
    graphs = [Data(x=x[None], edge_index=torch.empty(2, 0).long()) for x in X]
    table = table_of(VOTES, range(N), CLASSES)
    model = PartialLabelClassifier(epochs=3).fit(graphs, votes=table)
    assert set(model.annotators_.query("flag != ''").annotator) == {"guesser", "constant"}
    assert (model.predict(graphs) == GOLD).mean() > 0.6
    model.save(tmp_path / "model.pt")
    assert PartialLabelClassifier.load(tmp_path / "model.pt").annotators_.equals(model.annotators_)


def test_compare_scores_a_run_beside_its_rivals(first, tmp_path, capsys):
    pytest.importorskip("crowdkit")
    pytest.importorskip("cleanlab")
    out = tmp_path / "found"
    assert command("compare", f"runs={first}", f"out={out}", "reruns=1") == 0
    table, result = capsys.readouterr().out, json.loads(out.with_suffix(".jsonl").read_text())
    scores = {name: own["accuracy"] for name, own in result["resolvers"].items()}
    assert scores["gpcd"] == pytest.approx(right(first).mean(), abs=1e-4)
    assert 0.7 < scores["majority vote"] < min(scores["Dawid-Skene"], scores["CROWDLAB"])
    assert all(own["correlation"] > 0.9 for own in result["resolvers"].values())
    ours, chance = (result["curves"][name][-1] for name in ("our queue", "random order"))
    assert ours["accuracy"] > chance["accuracy"] > scores["gpcd"]
    assert all(point["accuracy"] > scores["gpcd"] for point in result["reruns"].values())
    assert out.with_suffix(".png").stat().st_size > 10_000
    assert not (first.with_name("pets") / "reviewed.csv").exists()
    assert command("compare", f"runs={out}.jsonl", "curves=false") == 0
    assert capsys.readouterr().out == table

    sizes = []
    for part in ("development", "rest"):
        assert (
            command("compare", f"runs={first}", f"out={out}", f"part={part}", "curves=false") == 0
        )
        sizes.append(json.loads(out.with_suffix(".jsonl").read_text())["graphs"])
    assert sum(sizes) == N and 70 < sizes[0] < 130


def test_compare_names_what_it_cannot_use(first, tmp_path):
    gold, run = tmp_path / "gold.csv", shutil.copytree(first, tmp_path / "run")
    arguments = "compare", f"runs={run}", f"gold={gold}", f"out={tmp_path / 'found'}"
    assert "There is no file" in refusal(*arguments)
    for rows, fault in [
        ("g001,cat\ng999,dog", "row 3: the run's data has no graph 'g999'"),
        ("g001,fox", "row 2: the run's data has no label 'fox'"),
        ("g001,cat\ng001,dog", "two labels"),
    ]:
        gold.write_text(f"graph,label\n{rows}\n")
        assert fault in refusal(*arguments)
    (tmp_path / "found.jsonl").write_text("mine\n")
    assert "did not write it" in refusal(*arguments)
    assert "not written by gpcd compare" in refusal("compare", f"runs={tmp_path / 'found.jsonl'}")
