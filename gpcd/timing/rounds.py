"""A round of `gpcd resolve` beside the training run that it builds on, start-up included."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial

import torch

from gpcd.errors import UserError
from gpcd.timing.measure import seconds


def figures(overrides: Sequence[str]) -> dict[str, float]:
    """`overrides` are those of the training command, such as `dataset=files dataset.path=...`."""
    with tempfile.TemporaryDirectory() as folder:
        train = _timed("train", *overrides, f"out={folder}/run")
        later = _timed("resolve", f"run={folder}/run", f"out={folder}/round")
    return {"a training run, s": train, "a round, s": later, "round over run": later / train}


def _timed(*arguments: str) -> float:
    command = [sys.executable, "-c", "from gpcd.cli import main; main()", *arguments]
    run = partial(subprocess.run, command, capture_output=True, text=True, check=True)
    try:
        return seconds(run, torch.device("cpu"))
    except subprocess.CalledProcessError as error:
        raise UserError(f"gpcd {arguments[0]} failed:\n{error.stderr}") from None
