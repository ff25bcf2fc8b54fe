import os
import re
import signal
import subprocess
import sys

import pytest
import toy_experiment
from command_line import TESTS, command, refusal

from builders import EASY
from gpcd.errors import UserError
from gpcd.records.record import read_record
from gpcd.reporting.papers.published import FILES

QUICK = (*EASY, "encoder.widths=[8,8]", "trainer.epochs=1")


def finished(runs):
    return sorted(path.parent for path in runs.rglob("result.json"))


def test_a_sweep_skips_finished_runs_and_says_what_is_left(tmp_path, capsys):
    runs = tmp_path / "lr=1 (é)"
    assert command("train", "-m", *QUICK, f"runs={runs}", "seed=0,1") == 0
    assert capsys.readouterr().out.startswith("2 runs: 0 finished, 2 left.")
    before = {folder: (folder / "result.json").read_bytes() for folder in finished(runs)}

    assert command("train", *QUICK, f"runs={runs}", "-m", "seed=range(3)", "dry_run=true") == 0
    assert capsys.readouterr().out == "3 runs: 2 finished, 1 left.\n  seed=2  (new)\n"
    assert finished(runs) == list(before)

    assert command("train", "-m", *QUICK, f"runs={runs}", "seed=range(3)") == 0
    assert capsys.readouterr().out.count("Test accuracy") == 1
    assert all((folder / "result.json").read_bytes() == text for folder, text in before.items())

    assert command("train", *QUICK, f"runs={runs}", "seed=2") == 0
    assert len(finished(runs)) == 3, "a single run and a sweep name their folders alike"


def test_a_sweep_skips_the_runs_that_an_export_has(tmp_path, capsys):
    first, second, export = tmp_path / "here", tmp_path / "there", tmp_path / "so far (1).jsonl"
    assert command("train", "-m", *QUICK, f"runs={first}", "seed=0,1") == 0
    assert command("table", f"runs={first}", f"export={export}") == 0
    capsys.readouterr()
    again = "train", "-m", *QUICK, f"runs={second}", f"skip={export}", "+sweep.table=true"
    assert command(*again, "seed=range(3)") == 0
    printed = capsys.readouterr().out
    assert printed.startswith("3 runs: 2 finished, 1 left.") and "seeds 0 to 2" in printed
    assert [read_record(folder)["config"]["seed"] for folder in finished(second)] == [2]
    assert command(*again, "seed=0", "trainer.lr=0.1", "dry_run=true") == 0
    assert capsys.readouterr().out.startswith("1 run: 0 finished")

    older = export.read_text().replace('"clip":null,', "")
    assert older != export.read_text()
    export.write_text(older)  # as if from before that setting existed
    assert command(*again, "seed=0", "trainer.clip=null,1", "dry_run=true") == 0
    assert capsys.readouterr().out.startswith("2 runs: 1 finished, 1 left.\n  trainer.clip=1")


@pytest.mark.parametrize("export", FILES, ids=lambda path: path.stem)
def test_a_papers_sweep_knows_every_run_that_ships(export, tmp_path, capsys):
    sweep = f"experiment={export.stem}", f"runs={tmp_path}", f"skip={export}", "dry_run=true"
    assert command("train", "-m", *sweep) == 0
    assert f" runs: {len(export.read_text().splitlines())} finished" in capsys.readouterr().out


def test_a_failed_run_is_listed_at_the_end_and_tried_again(tmp_path, capsys):
    with pytest.raises(UserError, match=r"1 of 3 runs failed.*\n  seed=1: RuntimeError: out of"):
        toy_experiment.sweep(tmp_path, "seed=0,1,2", "+act=raises")
    assert len(finished(tmp_path)) == 2
    capsys.readouterr()
    toy_experiment.sweep(tmp_path, "seed=0,1,2")
    assert "2 finished, 1 left (1 failed before)" in capsys.readouterr().out
    assert [read_record(folder)["attempts"] for folder in finished(tmp_path)] == [1, 2, 1]
    assert not list(tmp_path.rglob("failure.json"))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("trainer.epoch=1,2", "trainer.epoch"),
        ("+method.powr=2,3", "Did you mean method.power?"),
        ("method=gpcd,amra", "amra"),
        ("trainer.lr=0.1,abc", "trainer.lr='abc' is not valid"),
        ("seed=0,-1", "seed=-1 is not valid"),
        ("seed=range(0)", "no values"),
        ("trainer.lr=interval(0,1)", "List its values"),
        ("out=one", "would share out=one"),
        ("column=twitter", "needs an experiment"),
        ("dry_run=maybe", "valid boolean"),
        ("experiment=table1,table2", "one at a time"),
    ],
)
def test_a_mistake_stops_the_sweep_before_any_run(tmp_path, monkeypatch, mistake, message):
    monkeypatch.chdir(tmp_path)
    assert message in refusal("train", "-m", *QUICK, "seed=0,1", mistake)
    assert not list(tmp_path.iterdir())


def test_hydras_other_ways_to_ask_for_a_sweep(tmp_path, capsys):
    given = *QUICK, f"runs={tmp_path}"
    assert "Nothing was run" in refusal("train", *given, "hydra.mode=MULTIRUN", "seed=0,-1")
    assert command("train", "-m", *given, '+hydra.sweeper.params.seed="0,1"', "dry_run=true") == 0
    assert capsys.readouterr().out.startswith("2 runs: 0 finished")
    assert not list(tmp_path.iterdir())


def test_a_sweep_has_one_start_time_and_calls_hydras_callbacks(tmp_path, capsys):
    callback = "+hydra.callbacks.own._target_=toy_experiment.Announcer"
    toy_experiment.sweep(f"{tmp_path}/${{now:%M-%S-%f}}", "seed=0,1", "method=cc,arma", callback)
    assert len(finished(tmp_path)) == 4
    assert len(list(tmp_path.iterdir())) == 1
    assert re.findall(r"<(\w+)>", capsys.readouterr().out) == ["start", *["job"] * 4]


def test_a_sweep_takes_the_users_own_configs(tmp_path, capsys):
    configs, runs = tmp_path / "configs", tmp_path / "runs"
    (configs / "method").mkdir(parents=True)
    (configs / "method/mine.yaml").write_text("name: mine\n_target_: gpcd.methods.Averaging\n")
    (configs / "experiment").mkdir()
    (configs / "experiment/mine.yaml").write_text(
        "# @package _global_\nsweep:\n  over: ['method=mine']\n"
        "  columns: {few: [noise=flip, noise.q=0.1], many: [noise=flip, noise.q=0.6]}\n"
    )
    own = (*QUICK, f"runs={runs}", "experiment=mine")
    assert "a folder of their own" in refusal("train", "-m", "--config-dir", tmp_path, *own)
    assert command("train", "-m", "--config-dir", configs, *own) == 0
    capsys.readouterr()
    assert command("table", f"runs={runs}") == 0
    header, _, row = capsys.readouterr().out.splitlines()[2:5]
    assert "easy, flip, q=0.1" in header
    assert "easy, flip, q=0.6" in header
    assert row.startswith("| mine")


def test_a_killed_sweep_restarts_to_the_same_table(tmp_path, capsys):
    def sweep(runs):
        settings = ("method._target_=mortal_method.Mortal", "method.pretrain_epochs=1")
        grid = ("method=gpcd,gpcd_no_aux", "seed=0,1", "trainer.epochs=3")
        return "train", "-m", *QUICK, *settings, *grid, f"runs={tmp_path / runs}"

    def tables(runs):
        """Without the commits, in case one is made meanwhile."""
        capsys.readouterr()
        for view in ((), ("split=val", "metric=candidate_likelihood", "format=csv")):
            assert command("table", f"runs={tmp_path / runs}", *view) == 0
        return re.sub(r"(?m)Runs by commit.*|,[\w. -]*$", "", capsys.readouterr().out)

    # A run has 3 epochs of 3 steps, so this is the middle of the third run's last epoch.
    environment = os.environ | {"PYTHONPATH": TESTS, "DIE_AT_STEP": "25"}
    script = [sys.executable, "-c", "from gpcd.cli import main; main()"]
    killed = subprocess.run([*script, *sweep("broken")], env=environment, capture_output=True)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    half = tables("broken")

    assert command(*sweep("broken")) == 0
    assert "2 finished, 2 left (1 to resume)" in capsys.readouterr().out
    assert command(*sweep("unbroken")) == 0
    assert tables("broken") == tables("unbroken") != half
