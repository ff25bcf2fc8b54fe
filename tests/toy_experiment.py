"""An experiment that trains nothing, so that tests of launchers start quickly.

`+act=` says how seed 1 misbehaves.
"""

import os
import signal
import sys
import time
from pathlib import Path
from unittest import mock

import torch

from gpcd.commands.launch import launch_runs
from gpcd.records.folders import Run, derived_folder


def plan_run(config):
    identity = {"seed": config["seed"], "method": config["method"]["name"]}
    folder = derived_folder(config["runs"], [identity["method"]], config["seed"], identity)
    return Run(folder, config, identity, _work)


def _work(config, folder):
    with (folder / "attempts").open("a") as file:
        file.write("x")
    attempts = len((folder / "attempts").read_text())
    act = config.get("act") if config["seed"] == 1 else None
    if act == "raises":
        raise RuntimeError("out of luck")
    if act == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
    if act == "preempted" and attempts == 1:
        os.kill(os.getpid(), signal.SIGUSR2)  # what Slurm sends ahead of a job's time limit
        time.sleep(30)
    return {"attempts": attempts, "pid": os.getpid(), "threads": torch.get_num_threads()}


def summary(record, folder):
    return f"done {folder}"


def sweep(runs, *overrides):
    arguments = ["toy", "-m", f"runs={runs}", "device=cpu", *overrides]
    with (
        mock.patch.object(sys, "argv", arguments),
        mock.patch.dict(os.environ, PYTHONPATH=str(Path(__file__).parent)),
    ):
        launch_runs(__name__, "train")
