"""A program written against a release keeps working."""

import importlib
import shlex
from pathlib import Path

import pytest
from command_line import command

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def program(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(__file__).parent)
    return importlib.import_module("program_0_1_0")


@pytest.mark.parametrize("part", ["estimator", "tensors", "causal_inference"])
def test_the_python_names_work(program, part):
    getattr(program, part)()


def test_the_commands_work(program):
    def gpcd(line):
        assert command(*shlex.split(line)) == 0, line

    program.commands(gpcd)
