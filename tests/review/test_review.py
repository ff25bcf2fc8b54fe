import pandas as pd
import pytest
import torch
from crowds import MIXED, crowd

from gpcd.labels.annotations import Annotations
from gpcd.labels.annotators import fit_annotators
from gpcd.labels.votes import Votes
from gpcd.review import (
    Round,
    audit_accuracy,
    audit_sample,
    audited,
    review_order,
    review_summary,
    write_review,
)

N = 1000
IDS, ALL = [f"g{n}" for n in range(N)], torch.ones(N, dtype=torch.bool)


def answering(items, y):
    return torch.full_like(y, -1).index_put_((items,), y[items])


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def test_the_queue_goes_by_gain_and_leaves_out_what_is_answered():
    sure = torch.tensor([0.9, 0.5, 0.6, 0.55, 0.8])
    voted, answered = torch.tensor([1, 0, 1, 1, 1]).bool(), torch.arange(5) == 3
    assert review_order(torch.stack([sure, 1 - sure], 1), voted, answered).tolist() == [2, 4, 0, 1]


def test_the_sample_depends_on_the_ids_alone():
    sample = [IDS[i] for i in audit_sample(IDS, ALL)]
    assert len(set(sample)) == 50
    assert [IDS[::-1][i] for i in audit_sample(IDS[::-1], ALL)] == sample
    assert audit_sample(IDS, torch.arange(N) < 7).sort().values.tolist() == list(range(7))


def test_only_an_answered_start_of_the_sample_counts_as_random():
    y, sample = torch.zeros(N).long(), audit_sample(IDS, ALL)
    queue = torch.arange(0, N, 3)
    assert not audited(IDS, ALL, answering(queue, y)).any()
    assert audit_accuracy(IDS, ALL, answering(queue, y), y) is None
    skipping = torch.cat([sample[:4], sample[5:20], sample[40:41]])
    drawn = audited(IDS, ALL, answering(skipping, y))
    assert set(drawn.nonzero().flatten().tolist()) == set(skipping[:-1].tolist())


@pytest.mark.parametrize("queued", [0, 150])
def test_the_interval_covers_the_accuracy_whatever_else_was_answered(queued):
    y, sample = torch.zeros(N).long(), audit_sample(IDS, ALL)
    stream, covered, gaps = torch.Generator().manual_seed(0), 0, []
    for _ in range(100):
        doubt = torch.rand(N, generator=stream) ** 4
        labels = (torch.rand(N, generator=stream) < doubt).long()
        answers = answering(torch.cat([sample, doubt.argsort(descending=True)[:queued]]), y)
        truth = 1 - float(labels[answers < 0].sum()) / N
        found = audit_accuracy(IDS, ALL, answers, labels)
        covered += found["low"] <= truth <= found["high"]
        gaps.append(found["accuracy"] - truth)
        assert found["high"] - found["low"] < 0.28
    assert covered >= 90 and abs(sum(gaps) / 100) < 0.025


def test_labels_that_are_all_answered_are_all_right():
    y = torch.zeros(12).long()
    found = audit_accuracy(IDS[:12], ALL[:12], y, torch.arange(12) % 2)
    assert found == {"sample": 12, "wrong": 6, "accuracy": 1, "low": 1, "high": 1}


def test_the_files_show_what_an_expert_needs(tmp_path):
    item, who, label = torch.tensor([[0, 0, 0, 1, 2], [0, 1, -1, 0, 1], [0, 1, 1, 0, 1]])
    votes = Votes(item, who, label, ["ann", "bob"])
    state = Round(
        ["c", "b", "a"],
        ["no", "yes"],
        Annotations.of(votes.counts(3, 2), votes, torch.tensor([-1, -1, 0])),
        torch.tensor([[0.4, 0.6], [0.9, 0.1], [0.45, 0.55]]),
        torch.tensor([[1.0, 0]] * 3),
        descriptions=["=1+1", "CCO", "C"],
        unit="node",
    )
    record = write_review(tmp_path, state)
    assert (tmp_path / "review_queue.csv").read_text().splitlines() == [
        "node,label,confidence,runner_up,candidates,predicted",
        "c,yes,0.6,no,no|yes (2),no",
        "b,no,0.9,yes,no,no",
    ]
    assert (tmp_path / "review_sheet.csv").read_text().splitlines()[:2] == [
        "node,label,description,votes,likeliest,confidence,runner_up,runner_up_confidence,gain",
        'c,,\'=1+1,"no: ann | yes: bob, ?",yes,0.6,no,0.4,0.4',
    ]
    assert read(tmp_path / "audit_sample.csv").empty  # its one item, a, has an answer
    assert review_summary(record)[-1] == "1 answers corrected 1 labels"


def test_an_answered_sample_gives_the_accuracy_and_is_not_asked_again(tmp_path):
    y, votes = crowd(MIXED, items=N, each=4)
    answers = answering(audit_sample(IDS, ALL), y)
    model = fit_annotators(votes, N, 3, known=answers)
    given = Annotations.of(votes.counts(N, 3), votes, answers)
    state = Round(IDS, list("xyz"), given, model.before_answers, annotators=model)
    record = write_review(tmp_path, state)
    truth = (model.posterior.argmax(1) == y).float().mean()
    assert record["audit"]["low"] < truth < record["audit"]["high"] < 1
    assert read(tmp_path / "audit_sample.csv").empty
    written = read(tmp_path / "annotators.csv")
    assert list(written) == ["annotator", "votes", "accuracy", "low", "high", "flag", "copy_of"]
    assert list(written.flag) == ["spam"] * 2 + [""] * 6
    *_, flagged, _, audit = review_summary(record)
    assert flagged == "2 of 8 annotators are flagged: constant (spam), guesser (spam)"
    assert audit.startswith("By 50 random answers")


def test_the_interval_is_wider_where_answers_have_taught():
    ids, voted = [str(n) for n in range(2000)], torch.ones(2000, dtype=torch.bool)
    sample = audit_sample(ids, voted)
    answers = torch.full((2000,), -1).index_put_((sample,), (torch.arange(100) < 20).long())
    plain, taught = (audit_accuracy(ids, voted, answers, 0 * answers, t) for t in (False, True))
    widths = [found["high"] - found["low"] for found in (plain, taught)]
    assert widths[1] / widths[0] == pytest.approx(0.75**-0.5, abs=0.03)
    assert taught["accuracy"] == pytest.approx(plain["accuracy"], abs=0.005)
