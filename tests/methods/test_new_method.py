"""docs/new-method.md, run as it is written, on small graphs."""

import re
import shlex
import sys
import warnings
from pathlib import Path

import pytest

from builders import EASY
from gpcd.cli import main
from gpcd.model.stored import Model
from gpcd.records.record import read_record

PAGE = (Path(__file__).parents[2] / "docs" / "new-method.md").read_text(encoding="utf-8")
SMALL = (*EASY, "encoder.widths=[16,16]", "trainer.epochs=3", "trainer.lr=0.01")


@pytest.fixture
def commands(tmp_path, monkeypatch):
    """The page's commands, in a folder that holds the page's files."""
    for name, content in re.findall(r"as `(\S+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    export, *lines = re.search(r"```sh\n(.*?)```", PAGE, re.DOTALL)[1].splitlines()
    assert export == "export PYTHONPATH=."
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")  # the command sets these two for its process
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    yield [shlex.split(line) for line in lines]
    sys.modules.pop("smoothed", None)


def test_the_example_trains_reloads_and_enters_a_table(commands, monkeypatch, capsys):
    for command in commands:
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", [*command, *(SMALL if command[1] == "train" else ())])
        main()
    table = capsys.readouterr().out
    for name in ("smoothed", "cc", "arma"):
        assert re.search(rf"^ *{name}\b.*&.*\\pm.*\(3\)", table, re.MULTILINE), table
    assert "Besides their defaults" not in table
    assert read_record(Path("first"))["test_accuracy"] > 0.8
    method = Model.load("first").method
    assert (type(method).__name__, method.momentum) == ("Smoothed", 0.8)
    assert method.targets.max() > 0.55


def test_the_examples_annotation_checks_its_setting(commands, monkeypatch):
    monkeypatch.setattr(sys, "argv", [*commands[0], "method.momentum=2"])
    with pytest.raises(SystemExit, match=r"method\.momentum=2 is not valid"):
        main()
