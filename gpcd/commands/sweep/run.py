"""Running a sweep: skip what is finished, outlive what fails, and say what is left.

Hydra's own sweeper can do none of these, so this one takes its place and drives Hydra's
launchers. It serves any command that has a `plan_run`.
"""

import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig

from gpcd.commands.arguments import key_of
from gpcd.commands.released import Planner
from gpcd.commands.sweep.plan import Job, plan_jobs, run_config
from gpcd.commands.sweep.workers import Allotment, fit_launcher, launcher_name
from gpcd.errors import UserError, import_extra
from gpcd.records.record import CONFIG, Record
from gpcd.system.terminal import set_up_terminal

Failures = list[tuple[Job, str]]


@dataclass(frozen=True)
class _Task:
    """What a launcher calls for each run, maybe in another process. Returns why it failed."""

    plan_run: Planner
    summary: Callable[[Record, Path], str]
    allotment: Allotment

    def __call__(self, config: DictConfig) -> str | None:
        set_up_terminal()
        try:
            with self.allotment.applied(run_config(config)) as own:
                run = self.plan_run(own)
                print(self.summary(run.execute(), run.folder), end="\n\n", flush=True)
        except UserError as error:
            print(f"A run failed, and the sweep goes on: {error}", file=sys.stderr)
            return str(error)
        except Exception as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}"
        return None


class _Callbacks:
    """Passes an event, such as `on_job_start`, to each of the config's `hydra.callbacks`."""

    def __init__(self, master: DictConfig) -> None:
        self.each = [instantiate(callback) for callback in master.hydra.callbacks.values()]

    def __getattr__(self, event: str) -> Callable[..., object]:
        if not event.startswith("on_"):
            raise AttributeError(event)
        order = self.each[::-1] if event.endswith("_end") else self.each
        return lambda **details: [getattr(callback, event)(**details) for callback in order]


class Sweep:
    """The runs that a command line asks for. Hydra must have been started.

    Args:
        experiment: The module that has `plan_run` and `summary`.
        name: The primary config.
    """

    def __init__(self, experiment: ModuleType, name: str, overrides: Sequence[str]) -> None:
        self.experiment, self.name = experiment, name
        self.loader = GlobalHydra.instance().config_loader()
        dry_run = {key_of(o): o.partition("=")[2].lower() for o in overrides}.get("dry_run")
        if dry_run not in (None, "true", "false"):
            raise UserError(f"dry_run={dry_run} is not valid: it should be true or false.")
        self.dry_run = dry_run == "true"
        self.overrides = [o for o in overrides if not re.match(r"hydra[./]|dry_run$", key_of(o))]
        self.master = self._master(overrides)

    def _master(self, overrides: Sequence[str]) -> DictConfig:
        """The config as Hydra composes it for `-m`, with its `hydra` key."""
        for plugin in ("joblib", "submitit"):
            if any(override.startswith(f"hydra/launcher={plugin}") for override in overrides):
                import_extra(f"hydra_plugins.hydra_{plugin}_launcher", "sweeps")
        # The grid chooses the groups, so a setting of theirs can be applied only to each run.
        groups = tuple(f"{group}." for group in self.loader.list_groups("") if group != "hydra")
        keys = {override: key_of(override) for override in overrides}
        general = [
            o
            for o, k in keys.items()
            if not k.startswith(groups) and k not in ("column", "dry_run")
        ]
        general = [f"hydra.job.name={self.name}", *general, "hydra.mode=MULTIRUN"]
        master = self.loader.load_configuration(self.name, general, RunMode.MULTIRUN)
        if not master.hydra.sweeper._target_.endswith(".BasicSweeper"):
            raise UserError("Sweeps here are grids. Leave hydra/sweeper out, and list the values.")
        return master

    def run(self) -> None:
        """Do the unfinished runs, or with `dry_run=true` list them.

        Raises:
            UserError: Before any run, if a config is bad. After all runs, if some failed.
        """
        jobs = plan_jobs(self.experiment.plan_run, self.master, self.loader, self.overrides)
        left = [job for job in jobs if not job.run.finished]
        print(_outlook(len(jobs), left), flush=True)
        if self.dry_run:
            for job in left:
                print(f"  {job.label}  ({_state(job)})")
        if self.dry_run or not left:
            return
        failures = self.launch(left)
        print(f"{len(jobs) - len(failures)} of {len(jobs)} runs are finished.", flush=True)
        if failures:
            lines = [f"  {job.label}: {why}\n    in {job.run.folder}" for job, why in failures]
            raise UserError(
                f"{len(failures)} of {len(jobs)} runs failed. The same command tries them again.\n"
                + "\n".join(lines)
            )

    def launch(self, jobs: Sequence[Job]) -> Failures:
        """Hand the jobs to the configured launcher."""
        master, failures = self.master, Failures()
        callbacks: Any = _Callbacks(master)
        callbacks.on_multirun_start(config=master, config_name=self.name)
        with tempfile.TemporaryDirectory(prefix="gpcd-sweep-", ignore_cleanup_errors=True) as slots:
            allotment, at_once = fit_launcher(master, len(jobs), slots)
            task = _Task(self.experiment.plan_run, self.experiment.summary, allotment)
            context = HydraContext(self.loader, callbacks)
            launcher = Plugins.instance().instantiate_launcher(context, task, master)
            launch = _launch_pool if launcher_name(master) == "JoblibLauncher" else _launch_queue
            for start in range(0, len(jobs), at_once):
                failures += launch(launcher, jobs[start : start + at_once])
        callbacks.on_multirun_end(config=master, config_name=self.name)
        return failures


def _state(job: Job) -> str:
    if job.run.failure is not None:
        return "failed before"
    return "to resume" if (job.run.folder / CONFIG).exists() else "new"


def _outlook(total: int, left: Sequence[Job]) -> str:
    states = [_state(job) for job in left]
    parts = [f"{states.count(s)} {s}" for s in ("to resume", "failed before") if s in states]
    detail = f" ({', '.join(parts)})" if parts else ""
    return (
        f"{total} run{'s' * (total != 1)}: {total - len(left)} finished, {len(left)} left{detail}."
    )


def _launch(launcher: Launcher, jobs: Sequence[Job]) -> Failures:
    results = launcher.launch([job.overrides for job in jobs], initial_job_idx=0)
    reasons = [result.return_value for result in results]
    return [(job, why) for job, why in zip(jobs, reasons, strict=True) if why is not None]


def _launch_queue(launcher: Launcher, jobs: Sequence[Job]) -> Failures:
    """Launch jobs that outlive each other. submitit stops waiting at the first that dies."""
    try:
        return _launch(launcher, jobs)
    except Exception as error:
        if not type(error).__module__.startswith("submitit"):
            raise
        why = f"the launcher lost a job, and others may still run. {str(error).splitlines()[0]}"
        return [(job, job.run.failure or why) for job in jobs if not job.run.finished]


def _launch_pool(launcher: Launcher, jobs: Sequence[Job]) -> Failures:
    """Launch jobs in a pool, which falls as a whole when a worker is killed.

    The runs that were under way then go on one at a time, which finds the one at fault.
    """
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    before = [_claimed_at(job) for job in jobs]
    try:
        return _launch(launcher, jobs) if jobs else []
    except TerminatedWorkerError:
        left = [(job, at) for job, at in zip(jobs, before, strict=True) if not job.run.finished]
    suspects = [job for job, at in left if _claimed_at(job) != at]
    waiting = [job for job, at in left if _claimed_at(job) == at]
    why = "its process was killed, perhaps for lack of memory"
    if len(jobs) == 1 or not suspects:
        for job in suspects:
            job.run.note_failure(why)
        return [(job, why) for job, _ in left]
    alone = [failure for job in suspects for failure in _launch_pool(launcher, [job])]
    return alone + _launch_pool(launcher, waiting)


def _claimed_at(job: Job) -> int | None:
    path = job.run.folder / CONFIG
    return path.stat().st_mtime_ns if path.exists() else None
