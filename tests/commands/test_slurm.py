"""Sweeps on a real Slurm. Its nodes must see pytest's temporary folder: use --basetemp."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from command_line import command

from builders import EASY
from gpcd.records.record import read_record
from gpcd.system.storage import read_tensors

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")


def has_slurm():
    ping = shutil.which("scontrol") and os.environ.get("GPCD_TEST_SLURM")
    return bool(ping) and not subprocess.run(["scontrol", "ping"], capture_output=True).returncode


@pytest.mark.skipif(not has_slurm(), reason="needs Slurm, and GPCD_TEST_SLURM=1 to submit jobs")
def test_an_array_with_a_preempted_job_and_a_failed_one(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    monkeypatch.setenv("PREEMPT_AT_STEP", "10")
    run = (*EASY, "method._target_=mortal_method.Mortal", "encoder.widths=[8]", "trainer.epochs=8")
    launcher = "hydra/launcher=submitit_slurm", "hydra.launcher.cpus_per_task=1"
    sweep = *run, *launcher, "trainer.lr=0.01,1e30", f"runs={tmp_path}/slurm"
    assert "1 of 2 runs failed" in command("train", "-m", *sweep)
    (failure,), (done,) = (list(tmp_path.rglob(f"{name}.json")) for name in ("failure", "result"))
    assert "diverged" in failure.read_text()
    logs = {path.name: path.read_text() for path in tmp_path.rglob("*_log.out")}
    assert len(logs) == 2 and len({name.split("_")[0] for name in logs}) == 1, "one array"
    assert sum("Requeued job" in text for text in logs.values()) == 1

    monkeypatch.delenv("PREEMPT_AT_STEP")
    command("train", *run, "trainer.lr=0.01", f"out={tmp_path}/unbroken")
    folders = done.parent, tmp_path / "unbroken"
    assert len({read_record(folder)["test_accuracy"] for folder in folders}) == 1
    weights = (read_tensors(folder / "checkpoint.pt")["method"] for folder in folders)
    torch.testing.assert_close(*weights, atol=0, rtol=0)
