"""`gpcd resolve`, and the figures of a round."""

import numpy as np
import pandas as pd
import pytest
import torch
from command_line import command, refusal

from gpcd import PartialLabelClassifier, resolve_votes
from gpcd.experiments.rounds import read_round
from gpcd.labels.votes import Votes
from gpcd.review.measures import interval, krippendorff_alpha, verdict

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM, PETS = np.random.default_rng(0), np.array(["cat", "dog", "eel"])
TRUTH = PETS[np.arange(90) % 3]
VOTES = pd.DataFrame(
    [
        (item, who, TRUTH[item] if RANDOM.random() < care else RANDOM.choice(PETS))
        for who, care in (("ann", 0.8), ("bo", 0.7), ("cy", 0.7), ("dice", 0))
        for item in range(90)
    ],
    columns=["graph", "annotator", "label"],
)
X = pd.DataFrame(RANDOM.normal(size=(90, 3)) + 2 * np.eye(3)[np.arange(90) % 3]).add_prefix("f")


def saved(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    return path


def resolved(out, *settings):
    assert command("resolve", f"out={out}", *settings) == 0
    return pd.read_csv(out / "resolved_labels.csv", index_col=0), read_round(out)["review"]


def test_alpha_is_that_of_krippendorffs_own_example():
    """Four observers and twelve units, from "Computing Krippendorff's Alpha-Reliability" (2011)."""
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    cast = [
        (i, who, int(c) - 1) for who, row in enumerate(rows) for i, c in enumerate(row) if c != "."
    ]
    votes = Votes(*torch.tensor(cast).T, list("abcd"))
    assert krippendorff_alpha(votes, 12, 5) == pytest.approx(0.743, abs=1e-3)
    votes = Votes(*torch.tensor(cast).T, list("abcd"), ordinal=True)
    assert krippendorff_alpha(votes, 12, 5) == pytest.approx(0.815, abs=1e-3)


def test_a_few_labels_give_an_interval_and_no_verdict():
    assert interval(1.0, 2) == pytest.approx((0.342, 1), abs=1e-3)
    assert interval(0.8, 100) == pytest.approx((0.711, 0.867), abs=1e-3)
    assert [verdict(0.8, 0.867, 20), verdict(1, 0.5, 2)] == [0, 0]
    assert [verdict(0.8, 0.867, 1000), verdict(0.9, 0.6, 100)] == [-1, 1]


def test_votes_alone_give_what_python_gives_and_rounds_build_on_each_other(tmp_path):
    first = saved(VOTES[VOTES.graph < 80], tmp_path / "first.csv")
    labels, figures = resolved(tmp_path / "one", f"votes={first}")
    python = resolve_votes(VOTES[VOTES.graph < 80]).posteriors
    assert labels.confidence.to_numpy() == pytest.approx(python.max(axis=1), abs=1e-4)
    assert pd.read_csv(tmp_path / "one/annotators.csv").annotator[0] == "dice"
    assert figures["status"]["settled"] == (labels.confidence >= 0.95).sum() > 0

    other = "eel" if labels.label[0] != "eel" else "dog"
    later = pd.concat([VOTES[VOTES.graph >= 80], VOTES[VOTES.graph == 0].assign(label=other)])
    labels, figures = resolved(
        tmp_path / "two", f"run={tmp_path}/one", f"votes={saved(later, tmp_path / 'b.csv')}"
    )
    assert len(labels) == 90 and labels.label[0] == other and figures["since"]["votes"] == 40
    assert 0 in pd.read_csv(tmp_path / "two/changes.csv").graph.tolist()
    assert "would change the earlier run" in refusal(
        "resolve", f"run={tmp_path}/one", f"out={tmp_path}/one"
    )
    assert "holds other files" in refusal("resolve", f"votes={first}", f"out={tmp_path}")


def test_a_run_takes_todays_files_and_true_labels_are_no_answers(tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    saved(X.rename_axis("graph").reset_index(), data / "graphs.csv")
    saved(VOTES, data / "labels.csv")
    saved(pd.DataFrame({"graph": range(10), "label": TRUTH[:10]}), data / "truth.csv")
    own = "dataset=files", f"dataset.path={data}", "committee=[cheap]", "knowledge.true_labels=all"
    assert command("train", *own, f"out={run}") == 0
    assert command("report", f"run={run}") == 0
    assert '"earlier": []' in (run / "report.html").read_text(encoding="utf-8")
    same, _ = resolved(tmp_path / "same", f"run={run}")
    before = pd.read_csv(run / "resolved_labels.csv", index_col=0)
    assert same.confidence.to_numpy() == pytest.approx(before.confidence, abs=1e-3)

    saved(VOTES[VOTES.annotator != "dice"], data / "labels.csv")
    saved(pd.DataFrame({"graph": [20], "label": ["cat"]}), data / "reviewed.csv")
    labels, figures = resolved(tmp_path / "one", f"run={run}")
    assert labels.label[20] == "cat" and figures["annotators"]["annotators"] == 3
    corrected = saved(pd.DataFrame({"graph": [20], "label": ["dog"]}), tmp_path / "later.csv")
    resolved(tmp_path / "two", f"run={tmp_path}/one", f"reviewed={corrected}")
    assert resolved(tmp_path / "three", f"run={tmp_path}/two")[0].label[20] == "dog"


def test_the_audit_states_the_accuracy_without_answers(tmp_path):
    weak = saved(VOTES[VOTES.annotator.isin(["bo", "dice"])], tmp_path / "weak.csv")
    labels, _ = resolved(tmp_path / "one", f"votes={weak}")
    sample = pd.read_csv(tmp_path / "one/audit_sample.csv").graph
    answers = pd.DataFrame({"graph": sample, "label": TRUTH[sample]})
    _, figures = resolved(
        tmp_path / "two", f"votes={weak}", f"reviewed={saved(answers, tmp_path / 'a.csv')}"
    )
    assert figures["audit"]["unaided"] == pytest.approx(
        (labels.label[sample] == TRUTH[sample]).mean()
    )
    resolved(
        tmp_path / "gaps", f"votes={weak}", f"reviewed={saved(answers[4:], tmp_path / 'b.csv')}"
    )
    assert "26 items of the random sample" in (tmp_path / "gaps/report.html").read_text("utf-8")


def test_an_estimator_has_its_queue_and_its_report(tmp_path):
    model = PartialLabelClassifier(committee=["cheap"]).fit(X, votes=VOTES)
    review = model.review([f"text {item}" for item in range(90)])
    assert review.queue.graph.isin(model.review_queue_).all() and review.annotators.flag.iloc[0]
    review.save(tmp_path / "report.html")
    assert f"text {review.queue.graph[0]}" in (tmp_path / "report.html").read_text("utf-8")
    assert review._repr_html_().startswith("<iframe")
    asked = review.queue.graph[:5]
    model.update(reviewed=pd.DataFrame({"graph": asked, "label": TRUTH[asked]}))
    assert model.review().figures["status"]["answered"] == 5
