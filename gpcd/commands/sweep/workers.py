"""Fitting Hydra's launchers to the machine, and sharing it between their workers."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout
from omegaconf import DictConfig, OmegaConf
from threadpoolctl import threadpool_limits

from gpcd.errors import UserError
from gpcd.settings.groups import Config

_REQUEUES = 20
_SLURM_ARRAY = 1000  # the largest job array that Slurm takes by default


@dataclass(frozen=True)
class Allotment:
    """One worker's share of the machine.

    Attributes:
        threads: How many it may use, or None for all.
        gpus: How many GPUs the workers divide between them.
        slots: A folder of this sweep's own, in which workers claim their numbers.
        quiet: Whether to hide progress bars, which several workers would garble.
    """

    threads: int | None = None
    gpus: int = 0
    slots: str = ""
    quiet: bool = False

    @contextmanager
    def applied(self, config: Config) -> Iterator[Config]:
        """Keep to the share within the block. Yields the config with this worker's device."""
        if self.gpus and config.get("device") in ("auto", "cuda"):
            gpu = _slot(self.slots)[0] % self.gpus
            torch.cuda.set_device(gpu)
            config = config | {"device": f"cuda:{gpu}"}
        if self.quiet and "progress" in config.get("trainer", {}):
            config = config | {"trainer": config["trainer"] | {"progress": False}}
        if self.threads is None:
            yield config
            return
        before = torch.get_num_threads()
        try:
            with threadpool_limits(self.threads):
                torch.set_num_threads(self.threads)
                yield config
        finally:
            torch.set_num_threads(before)


@cache
def _slot(folder: str) -> tuple[int, BaseFileLock]:
    """The lowest number that no living worker has. The cache holds its lock for good."""
    for number in itertools.count():
        with suppress(Timeout):
            lock = FileLock(Path(folder) / str(number))
            lock.acquire(timeout=0)
            break
    return number, lock


def launcher_name(config: DictConfig) -> str:
    """The class of the configured launcher, such as `JoblibLauncher`."""
    return str(config.hydra.launcher._target_).rpartition(".")[2]


def fit_launcher(
    config: DictConfig, runs: int, slots: str, per_gpu: int | None = None
) -> tuple[Allotment, int]:
    """Fill in the launcher's settings that were left at Hydra's defaults.

    Args:
        per_gpu: How many of joblib's workers share each GPU.

    Returns:
        Each worker's share, and how many of the `runs` to hand to the launcher at a time.
    """
    settings, name = config.hydra.launcher, launcher_name(config)
    at_once, threads = config.hydra.sweeper.max_batch_size, torch.get_num_threads()
    if at_once is not None and at_once < 1:
        raise UserError("hydra.sweeper.max_batch_size must be 1 or more.")
    if name == "JoblibLauncher":
        from joblib import effective_n_jobs

        if settings.n_jobs == 0:
            raise UserError("hydra.launcher.n_jobs=0 would run nothing. Use 1 or more.")
        gpus = torch.cuda.device_count() * (OmegaConf.select(config, "device") != "cpu")
        if per_gpu and not gpus:
            raise UserError("runs_per_gpu needs a GPU. Without one, use hydra/launcher=joblib.")
        by_gpu = gpus and settings.n_jobs == -1
        wanted = gpus * (per_gpu or 1) if by_gpu else effective_n_jobs(settings.n_jobs)
        settings.n_jobs = workers = min(wanted, runs)
        settings.batch_size = "1"
        return Allotment(max(1, threads // workers), gpus, slots, workers > 1), at_once or runs
    if name not in ("LocalLauncher", "SlurmLauncher"):
        return Allotment(), at_once or runs
    if OmegaConf.to_container(settings)["submitit_folder"].startswith("${hydra.sweep.dir}"):  # type: ignore[index, call-overload]
        root = Path(OmegaConf.select(config, "runs", default="runs")).expanduser()
        settings.submitit_folder = str(root / ".submitit" / "%j")
    if name == "LocalLauncher":  # which starts all that it is given at once
        if settings.gpus_per_node is None and OmegaConf.select(config, "device") != "cpu":
            settings.gpus_per_node = min(torch.cuda.device_count(), 1)  # or it would hide them all
        workers = min(at_once or (1 if settings.gpus_per_node else threads), runs)
        return Allotment(settings.cpus_per_task or max(1, threads // workers), quiet=True), workers
    if not any("max_num_timeout" in override for override in config.hydra.overrides.hydra):
        settings.max_num_timeout = settings.max_num_timeout or _REQUEUES
    return Allotment(settings.cpus_per_task, quiet=True), at_once or _SLURM_ARRAY
