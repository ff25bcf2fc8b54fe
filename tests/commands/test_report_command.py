import csv
import json
import shutil
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
import torch
import worded
from command_line import command, refusal
from worded import CLASSES, FORMULA, SCRIPT, train

from gpcd.data import GraphDataset
from gpcd.explain import Cause, Member
from gpcd.labels.annotations import Annotations
from gpcd.records.record import read_record
from gpcd.reporting.figures.examples import Example
from gpcd.reporting.pages.graph import Findings, graph_page
from gpcd.reporting.pages.review import Review
from gpcd.review import Round
from gpcd.review.worksheet import worksheet

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data.strip())


def report(folder, *overrides):
    assert command("report", f"run={folder}", "device=cpu", *overrides) == 0
    return Page(folder / "report.html")


@pytest.fixture(scope="module")
def plus(tmp_path_factory):
    return train("method=gpcd_plus", f"runs={tmp_path_factory.mktemp('plus')}")


@pytest.fixture
def copy(plus, tmp_path):
    return shutil.copytree(plus, tmp_path / "moved (é)")


def test_a_report_has_every_part_and_users_text_stays_text(plus):
    page, record = report(plus), read_record(plus)
    assert {SCRIPT, FORMULA, *CLASSES} <= set(page.texts)
    assert page.tags.count("script") == 2 and page.tags.count("img") == 2
    assert {link[:22] for link in page.links if link[0] != "#"} == {"data:image/png;base64,"}
    assert f"{record['test_accuracy']:.1%} test accuracy" in page.text
    for name, row in zip(CLASSES, record["test_classes"]["confusion"], strict=True):
        assert " ".join([name, *map(str, row)]) in page.text
    for part in ("Data audit", record["report"]["noise model"]["basis"], "Nearest:", "node head"):
        assert part in page.text
    with (plus / "review_queue.csv").open(encoding="utf-8") as file:
        queue = [f"Sentence {row['graph'][1:]}" for row in csv.DictReader(file)]
    shown = page.texts[page.texts.index("The queue") :]
    assert [text for text in shown if text in queue] == queue


def test_other_methods_get_drawn_graphs_and_say_that_they_show_saliency(tmp_path):
    page = report(train("method=arma", "+dataset.text=false", f"runs={tmp_path}"))
    assert "gradient times input" in page.text and "learns none" in page.text
    assert page.tags.count("svg") == 6 + 30 + 20 and page.tags.count("script") == 2
    assert any(text.startswith(SCRIPT) for text in page.texts)


def test_changed_features_are_noticed_although_the_digest_is_the_same(copy, monkeypatch):
    data = worded.load_worded()

    def flipped() -> GraphDataset:
        return replace(data, graphs=data.graphs.with_features(-data.graphs.x))

    monkeypatch.setattr("gpcd.reporting.inspection.finished.load_dataset", lambda *_: flipped())
    page = report(copy)
    assert "The data has changed" in page.text and SCRIPT not in page.texts


def test_a_record_can_call_nothing_but_a_loader(copy, capsys):
    record = read_record(copy)
    record["config"]["dataset"] = {"name": "easy", "_target_": "builtins.print", "end": "called"}
    (copy / "result.json").write_text(json.dumps(record))
    assert "is not annotated" in report(copy).text
    assert "called" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("lost", "note"),
    [
        ("model.pt", "no model.pt"),
        ("predictions.npz", "Cannot read"),
    ],
)
def test_a_lost_file_becomes_a_note(copy, lost, note):
    (copy / lost).unlink()
    page = report(copy, "examples=false")
    assert note in page.text and "test accuracy" in page.text


def test_a_sorted_table_does_not_lend_graphs_the_wrong_ids(copy):
    header, *rows = (copy / "resolved_labels.csv").read_text(encoding="utf-8").splitlines()
    (copy / "resolved_labels.csv").write_text("\n".join([header, *rows[::-1]]), encoding="utf-8")
    assert "Graph #" not in report(copy, "examples=false").text
    for name in ("ids.json", "review.json"):  # which 0.1.0 did not write
        (copy / name).unlink()
    page = report(copy, "examples=false")
    assert "Graph #" in page.text and "Graph =" not in page.text


def test_own_files_without_truth_that_move_and_then_change(tmp_path):
    data = tmp_path / "data"
    data.mkdir()
    edges = [f"g{g},hub,n{n}" for g in range(40) for n in range(1 + g % 2 * 3)]
    votes = [
        f"g{g},{label}" for g in range(40) for label in ("ab"[g % 2],) * 2 + ("ab"[g % 3 > 0],)
    ]
    (data / "edges.csv").write_text("\n".join(["graph,source,target", *edges]))
    (data / "labels.csv").write_text("\n".join(["graph,label", *votes]))
    run = train("dataset=files", f"dataset.path={data}", f"runs={tmp_path / 'runs'}")
    data = data.rename(tmp_path / "elsewhere")

    gone = report(run)
    assert "data is not at" in gone.text and "input=PATH" in gone.text and "svg" not in gone.tags
    for part in ("no true labels to compare", "chance of each vote", "Vote:", "Graph g"):
        assert part in gone.text
    assert "svg" in report(run, f"input={data}").tags
    (data / "edges.csv").write_text((data / "edges.csv").read_text() + "\ng0,hub,top")
    changed = report(run, f"input={data}")
    assert "has changed" in changed.text and "svg" not in changed.tags


@pytest.mark.parametrize("is_text", [False, True])
def test_the_largest_page_is_under_10_mb(plus, is_text):
    record, random, long = read_record(plus), np.random.default_rng(0), '"' * 5000
    names, square = [f"{c}{long[:200]}" for c in range(300)], random.integers(9999, size=(300, 300))
    scores = {"support": 1, "precision": 1, "recall": 1, "f1": 1}
    record["data"]["classes"] = names
    record["audit"] |= {"warnings": [long] * 999, "sets_per_class": dict.fromkeys(names, 1)}
    record["test_classes"] = {"confusion": square, "classes": dict.fromkeys(names, scores)}
    record["report"]["noise model"] |= {
        "table": (square / 1e4).tolist(),
        "class_shares": [0.1] * 300,
    }
    record["config"]["dataset"] |= dict.fromkeys(names, long)
    edges = random.integers(400, size=(2, 50_000))
    example = Example.of(long, random.normal(size=400), edges, [long] * 400, is_text=is_text)
    members = [Member(0, 0, name, 1.0) for name in names[:20]]
    causes = [Cause(c, 1, dict.fromkeys(names, 0.1), members) for c in range(201)]
    every = dict.fromkeys(range(300), example)
    ids, chances = [f"{item}{long[:200]}" for item in range(10_000)], torch.rand(10_000, 3)
    answers = torch.where(torch.arange(10_000) < 2000, 0, -1)
    given = Annotations.of(chances, None, answers)
    sheet = worksheet(Round(ids, names[:3], given, chances, chances, descriptions=[long] * 10_000))
    row = {"annotator": long, "votes": 9, "accuracy": 0.5, "low": 0, "high": 1, "flag": "random"}
    rows = [row | {"confusion": square[:25, :25] / 1e4}] * 48
    sheet["annotators"] = {"count": 999, "flagged": 99, "classes": range(25), "rows": rows}
    review = Review(sheet | {"queue": sheet["queue"][:100]}, names)
    review.queued, review.sampled = (
        dict.fromkeys(review.items(p), example) for p in ("queue", "sample")
    )
    page = graph_page(record, None, Findings([], "node_head", causes, every, [example] * 6, review))
    assert "120 of 400 nodes" in page and "275 more classes" in page
    assert len(page.encode()) < 10_000_000


@pytest.mark.parametrize("model", ["appnp", "mlp"])
def test_a_cgi_run(tmp_path, model):
    own = ["dataset._target_=cgi_graphs.load_noisy", "~dataset.neighbours", f"model={model}"]
    quick = ["+dataset.given=train_val_test", "trainer.epochs=20", "samples=3"]
    assert command("causal_inference", f"out={tmp_path / 'run'}", *own, *quick) == 0
    page, record = report(tmp_path / "run"), read_record(tmp_path / "run")
    drawn = command("figure", "figure=uncertainty", f"runs={tmp_path}", f"out={tmp_path}")
    if model == "mlp":
        assert "CGI was not applied" in page.text and "a model that uses edges" in drawn
        return
    assert f"Nodes fixed: {record['fixed']['cgi']} " in page.text and record["fixed"]["cgi"]
    assert f"Nodes broken: {record['broken']['cgi']} " in page.text
    assert "was edited" not in page.text
    assert "Transition matrix" in page.text and page.tags.count("img") == 2
    assert drawn == 0 and (tmp_path / "uncertainty.pdf").is_file()


def test_mistakes_are_named(plus, tmp_path):
    assert f"such as {plus}" in refusal("report", f"run={plus.parent}")
    assert "has no result.json" in refusal("report", f"run={tmp_path / 'none'}")
    assert "not an HTML file" in refusal("report", f"run={plus}", f"out={plus / 'model.pt'}")
    assert "run is required" in refusal("report")


def test_molecules_are_drawn_as_molecules(tmp_path):
    pytest.importorskip("rdkit")
    rows = [
        f"{'C' * (n + 1)}{tail},{name}"
        for n in range(15)
        for tail, name in (("O", "a"), ("N", "b"))
    ]
    (tmp_path / "m.csv").write_text("\n".join(["smiles,label", *rows]))
    own = f"dataset.path={tmp_path / 'm.csv'}", f"runs={tmp_path}", "method=cc", "resolve_folds=0"
    page = report(train("dataset=files", *own), "queue=4")
    assert sum(link.startswith("data:image/svg") for link in page.links) == 15 + 4
