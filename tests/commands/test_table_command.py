import pytest
from command_line import command, refusal
from fake_runs import TWITTER, fake


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    fake(root, "gpcd", [0.6, 0.7, 0.8, "failed"], TWITTER)
    fake(root, "gpcd", [0.1], TWITTER | {"trainer.epochs": 2})
    fake(root, "cc", [0.5, 0.7, 0.6], TWITTER)
    fake(root, "arma", ["not run"], {"dataset.name": "REDDIT-MULTI-5K"})
    return root


@pytest.mark.parametrize(
    ("suffix", "start"), [("md", "**Test"), ("tex", "% Needs"), ("csv", "table,row,column")]
)
def test_an_export_gives_the_same_tables(runs, tmp_path, capsys, suffix, start):
    export, out = tmp_path / "résultats (1).jsonl", tmp_path / f"new/table.{suffix}"
    assert command("table", f"runs={runs}", f"export={export}", f"out={out}") == 0
    form = {"md": "markdown", "tex": "latex"}.get(suffix, suffix)
    assert command("table", f"runs={export}", f"format={form}") == 0
    assert capsys.readouterr().out == out.read_text(encoding="utf-8")
    assert out.read_text(encoding="utf-8").startswith(start)


def test_runs_can_be_picked(runs, capsys):
    picks = ("method=gpcd,arma", "seed=0,1", "where={trainer.epochs:25}", "format=csv")
    assert command("table", f"runs={runs}", "dataset=graph_twitter", *picks) == 0
    _, line = capsys.readouterr().out.splitlines()
    assert ",gpcd,Graph-Twitter (ID),gpcd,65.0," in line
    assert command("table", f"runs={runs}", "dataset=reddit_multi_5k") == 0


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("format=word", "'markdown', 'latex' or 'csv'"),
        ("method=gcpd", "They have: arma, cc, gpcd"),
        ("method=gpcd,gcpd", "No run has method.name=gcpd"),
        ("rows=trainer.epoch", "Did you mean trainer.epochs?"),
        ("where={trainer.epoch:2}", "Did you mean trainer.epochs?"),
        ("choose=method.power", "which no run has"),
        ("against=pico", "not a row"),
        ("metric=vote_share", "Add split=val"),
        ("experiment=table2", "No run belongs to table2"),
        ("kind=node", "No run has kind=node"),
        ("out=.", "Cannot write"),
    ],
)
def test_a_mistake_gives_one_message(runs, mistake, message):
    assert message in refusal("table", f"runs={runs}", mistake)


def test_causal_inference_sweeps_and_has_tables_in_every_format(tmp_path, capsys):
    quick = ("model=mlp", "trainer.epochs=2", "device=cpu", f"runs={tmp_path}")
    assert command("causal_inference", "-m", "seed=0,1", *quick) == 0
    assert "2 of 2 runs are finished" in capsys.readouterr().out
    fake(tmp_path, "gpcd", [0.5])
    export = tmp_path / "all.jsonl"
    for form in ("markdown", "latex", "csv"):
        assert command("table", f"runs={tmp_path}", f"format={form}", f"export={export}") == 0
        text = capsys.readouterr().out
        assert "Original" in text
        assert "gpcd" in text
        assert command("table", f"runs={export}", f"format={form}") == 0
        assert capsys.readouterr().out == text
    assert command("table", f"runs={tmp_path}", "split=val") == 0
    assert "Test" not in capsys.readouterr().out
