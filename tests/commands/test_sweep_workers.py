import subprocess
import sys
from unittest import mock

import pytest
import torch
import toy_experiment
from command_line import command, refusal
from hydra import compose, initialize_config_module

from builders import EASY
from gpcd.commands.sweep.workers import Allotment, fit_launcher
from gpcd.errors import UserError
from gpcd.records.record import read_record

pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
pytest.importorskip("hydra_plugins.hydra_submitit_launcher")


def records(runs):
    return [read_record(path.parent) for path in sorted(runs.rglob("result.json"))]


def fitted(*overrides, gpus=0, runs=100, per_gpu=None):
    with initialize_config_module("gpcd.configs", version_base="1.3"):
        config = compose("train", list(overrides), return_hydra_config=True)
    with (
        mock.patch("torch.cuda.device_count", return_value=gpus),
        mock.patch("torch.get_num_threads", return_value=12),
    ):
        return *fit_launcher(config, runs, "slots", per_gpu), config.hydra.launcher


def test_joblib_divides_the_threads_and_outlives_a_killed_worker(tmp_path):
    launcher = ("hydra/launcher=joblib", "hydra.launcher.n_jobs=2")
    with (
        mock.patch("torch.get_num_threads", return_value=6),
        mock.patch("torch.set_num_threads"),
        pytest.raises(UserError, match=r"1 of 4 runs failed.*\n  seed=1: its process was killed"),
    ):
        toy_experiment.sweep(tmp_path, *launcher, "seed=range(4)", "+act=dies")
    done = records(tmp_path)
    assert [record["config"]["seed"] for record in done] == [0, 2, 3]
    assert {record["threads"] for record in done} == {3}
    assert not any(record["config"]["trainer"]["progress"] for record in done)
    assert len(list(tmp_path.rglob("failure.json"))) == 1


def test_submitit_requeues_a_preempted_run(tmp_path):
    toy_experiment.sweep(tmp_path, "hydra/launcher=submitit_local", "seed=1", "+act=preempted")
    assert [record["attempts"] for record in records(tmp_path)] == [2]
    assert "Requeued job" in next(tmp_path.glob(".submitit/*/*_log.out")).read_text()


def test_joblib_starts_one_worker_for_each_gpu():
    share, _, launcher = fitted("hydra/launcher=joblib", gpus=4)
    assert (launcher.n_jobs, share.gpus, share.threads) == (4, 4, 3)
    share, _, launcher = fitted("hydra/launcher=joblib", gpus=4, runs=2)
    assert (launcher.n_jobs, share.threads) == (2, 6)
    assert fitted("hydra/launcher=joblib", "device=cpu", gpus=4)[0].gpus == 0


def test_several_runs_share_each_gpu():
    share, _, launcher = fitted("hydra/launcher=joblib", gpus=2, per_gpu=3)
    assert (launcher.n_jobs, share.gpus, share.threads) == (6, 2, 2)
    with mock.patch("torch.cuda.set_device"), mock.patch("torch.set_num_threads"):
        devices = []
        for slot in range(6):
            worker = mock.patch("gpcd.commands.sweep.workers._slot", return_value=(slot, None))
            with worker, share.applied({"device": "auto"}) as config:
                devices.append(config["device"])
    assert sorted(devices) == ["cuda:0"] * 3 + ["cuda:1"] * 3
    assert "needs a GPU" in refusal("train", "-m", *EASY, "runs_per_gpu=2")


def test_living_workers_take_different_gpus(tmp_path):
    holder = (
        "import filelock, sys; (l := filelock.FileLock(sys.argv[1])).acquire(); print(); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-uc", holder, tmp_path / "0"], **pipes) as other:
        other.stdout.readline()
        share = Allotment(gpus=2, slots=str(tmp_path))
        with mock.patch("torch.cuda.set_device"), share.applied({"device": "auto"}) as config:
            assert config == {"device": "cuda:1"}
        other.communicate(b"\n")
    with mock.patch("torch.cuda.set_device"), share.applied({"device": "auto"}) as config:
        assert config == {"device": "cuda:1"}, "a worker keeps its GPU"
    with share.applied({"device": "cpu"}) as config:
        assert config == {"device": "cpu"}


def test_slurm_requeues_unless_told_not_to():
    _, at_once, launcher = fitted("hydra/launcher=submitit_slurm", runs=5000)
    assert (at_once, launcher.max_num_timeout) == (1000, 20)
    never = ("hydra/launcher=submitit_slurm", "hydra.launcher.max_num_timeout=0")
    assert fitted(*never)[2].max_num_timeout == 0


def test_submitit_local_does_not_start_everything_at_once():
    share, at_once, _ = fitted("hydra/launcher=submitit_local")
    assert (at_once, share.threads) == (12, 1)
    assert fitted("hydra/launcher=submitit_local", "hydra.launcher.gpus_per_node=1")[1] == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_joblib_trains_on_cuda(tmp_path):
    sweep = (*EASY, "device=auto", "trainer.epochs=1", "seed=0,1", f"runs={tmp_path}")
    assert command("train", "-m", "hydra/launcher=joblib", *sweep) == 0
    devices = [record["config"]["device"] for record in records(tmp_path)]
    assert [device[:5] for device in devices] == ["cuda:"] * 2
