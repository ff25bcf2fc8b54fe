import os
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import command, refusal
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given, strategies as st

from builders import EASY
from gpcd.cli import COMMANDS
from gpcd.commands.arguments import quote

QUICK = (*EASY, "encoder.widths=[8,8]", "trainer.epochs=1")
SCRIPTS = Path(__file__).parents[2] / "scripts"


def test_help_lists_the_commands(capsys):
    assert command("--help") == 0
    assert set(COMMANDS) <= set(capsys.readouterr().out.split())
    assert "there is no command trian" in refusal("trian")


@pytest.mark.parametrize(("name", "word"), [("train", "dry_run"), ("table", "choose=")])
def test_a_command_has_help(capsys, name, word):
    assert command(name, "--help") == 0
    assert word in capsys.readouterr().out


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("method=gcpd", "gpcd_no_aux"),
        ("trainer.epoch=3", "trainer.epoch"),
        ("+trainer.lrr=1", "Did you mean trainer.lr?"),
        ("trainer.lr=abc", "trainer.lr='abc' is not valid"),
        ("seed=0,1", "--multirun"),
        ("seed", "seed"),
        ("seed=${nothing}", "Cannot resolve seed"),
        ("device=tpu", "Use auto, cpu, cuda"),
    ],
)
def test_a_mistake_gives_one_message(tmp_path, mistake, message):
    assert message in refusal("train", *QUICK, f"runs={tmp_path}", mistake)


def test_a_script_fails_without_a_traceback_and_leaves_no_files(tmp_path):
    script = [sys.executable, SCRIPTS / "table.py", "runs=nowhere"]
    done = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("Error: There is no nowhere.")
    assert done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_pipe_that_nobody_reads_ends_the_command_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    script = [sys.executable, SCRIPTS / "table.py", "runs=null", "published=true"]
    done = subprocess.run(script, cwd=tmp_path, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, "")


def test_an_odd_path_works_and_another_config_does_not_overwrite_it(tmp_path, capsys):
    out = tmp_path / "lr=0.1 (größer), it's 图"
    assert command("train", *QUICK, f"out={out}") == 0
    before = (out / "result.json").read_bytes()
    assert "seed was 0, is 1" in refusal("train", *QUICK, f"out={out}", "seed=1")
    assert (out / "result.json").read_bytes() == before
    assert command("table", f"runs={out}") == 0
    assert "| gpcd" in capsys.readouterr().out


@given(st.text("a é=(),'\"\\ [{:#", max_size=8))
def test_a_quoted_path_parses_as_itself(tail):
    path = f"/{tail}"
    assert OverridesParser.create().parse_override(quote(f"out={path}")).value() == path


@pytest.mark.parametrize(
    ("override", "value"),
    [
        ("dataset.ignore=[mass_(kg)]", ["mass_(kg)"]),
        ("dataset.ignore=[grösse, 'a,b',c=d]", ["grösse", "a,b", "c=d"]),
        ("dataset.name=猫 (2)", "猫 (2)"),
        ("runs=[é,b]", ["é", "b"]),
        ("encoder.widths=[4,8]", [4, 8]),
    ],
)
def test_names_need_no_quotes_of_hydras(override, value):
    assert OverridesParser.create().parse_override(quote(override)).value() == value
