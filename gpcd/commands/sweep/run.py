"""Running a sweep: skip what is finished, outlive what fails, and say what is left.

Hydra's own sweeper can do none of these, so this one takes its place and drives Hydra's
launchers. It serves any command that has a `plan_run`.
"""

import copy
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig

from gpcd.commands.arguments import key_of
from gpcd.commands.plain import run_config
from gpcd.commands.sweep.costs import estimate
from gpcd.commands.sweep.plan import Job, grid_of, plan_jobs
from gpcd.commands.sweep.workers import Allotment, fit_launcher, launcher_name
from gpcd.commands.table import sheets_of
from gpcd.commands.tuning.tuned import plan_tuned
from gpcd.errors import UserError, import_extra
from gpcd.records.folders import Planner
from gpcd.records.record import CONFIG, Record, read_record
from gpcd.records.results import finished_among, read_results
from gpcd.reporting.papers.published import published_beside
from gpcd.reporting.tables.formats import render
from gpcd.reporting.tables.graph import View
from gpcd.settings import Count
from gpcd.settings.checks import check_settings
from gpcd.system.terminal import set_up_terminal

Summary = Callable[[Record, Path], str]
Failures = list[tuple[Job, str]]


@dataclass(frozen=True)
class _Task:
    """What a launcher calls for each run, maybe in another process. Returns why it failed."""

    plan_run: Planner
    summary: Summary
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


@dataclass(frozen=True)
class _Flags:
    """The keys of the command line that concern the sweep, and no run."""

    dry_run: bool = False
    force: bool = False
    quick: bool = False
    runs_per_gpu: Count | None = None
    skip: str | None = None


class Sweep:
    """The runs that a command line asks for. Hydra must have been started.

    Args:
        name: The primary config.
    """

    def __init__(
        self, plan_run: Planner, summary: Summary, name: str, overrides: Sequence[str]
    ) -> None:
        self.plan_run, self.summary, self.name = partial(plan_tuned, plan_run), summary, name
        self.loader = GlobalHydra.instance().config_loader()
        given = {key_of(override): override.partition("=")[2] for override in overrides}
        self.flags = check_settings(
            _Flags, {k: given[k] for k in given.keys() & _Flags.__annotations__}
        )
        kept = [override for override in overrides if key_of(override) not in self.flags]
        self.overrides = [o for o in kept if not key_of(o).startswith(("hydra.", "hydra/"))]
        if self.flags["runs_per_gpu"]:
            if (
                given.get("hydra/launcher", "joblib") != "joblib"
                or "hydra.launcher.n_jobs" in given
            ):
                raise UserError("runs_per_gpu chooses the launcher and its n_jobs. Leave them out.")
            kept.append("hydra/launcher=joblib")
        self.master = self._master(kept)
        self.grid = grid_of(self.master, quick=self.flags["quick"])

    def _master(self, overrides: Sequence[str]) -> DictConfig:
        """The config as Hydra composes it for `-m`, with its `hydra` key."""
        for plugin in ("joblib", "submitit"):
            if any(override.startswith(f"hydra/launcher={plugin}") for override in overrides):
                import_extra(f"hydra_plugins.hydra_{plugin}_launcher", "sweeps")
        # The grid chooses the groups, so a setting of theirs can be applied only to each run.
        groups = tuple(f"{group}." for group in self.loader.list_groups("") if group != "hydra")
        keys = {override: key_of(override) for override in overrides}
        general = [o for o, k in keys.items() if not k.startswith(groups) and k != "column"]
        general = [f"hydra.job.name={self.name}", *general, "hydra.mode=MULTIRUN"]
        master = self.loader.load_configuration(self.name, general, RunMode.MULTIRUN)
        if not master.hydra.sweeper._target_.endswith(".BasicSweeper"):
            raise UserError("Sweeps here are grids. Leave hydra/sweeper out, and list the values.")
        return master

    def plan(self) -> list[Job]:
        return plan_jobs(self.plan_run, self.grid, self.master, self.loader, self.overrides)

    def run(self) -> None:
        """Do the unfinished runs, or with `dry_run=true` list them.

        Raises:
            UserError: Before any run, if a config is bad. After all runs, if some failed.
        """
        jobs = self.plan()
        forced = jobs if self.flags["force"] and not self.flags["dry_run"] else []
        if places := [place for job in forced if (place := job.run.set_aside())]:
            print(f"{len(places)} earlier run(s) are set aside, such as {places[0]}")
        elsewhere = self._finished_elsewhere(jobs)
        left = [job for job in jobs if not (job.run.finished or job.run.folder in elsewhere)]
        print(_outlook(len(jobs), left), flush=True)
        if self.flags["dry_run"]:
            for job in left:
                print(f"  {job.label}  ({_state(job)})")
            if self.grid.table and left:
                done = [read_record(job.run.folder) for job in jobs if job.run.finished]
                print(estimate([job.run for job in left], [*done, *published_beside([])]))
            return
        failures = self.launch(left) if left else []
        if left:
            print(f"{len(jobs) - len(failures)} of {len(jobs)} runs are finished.", flush=True)
        if self.grid.table and len(failures) < len(jobs):
            here = [job.run.folder for job in jobs if job.run.folder not in elsewhere]
            here = [folder for folder in here if folder.exists()]
            results = (read_results(here) if here else []) + list(elsewhere.values())
            results += published_beside(results)
            print("\n" + render(sheets_of(results, View()), "markdown"), end="")
        if failures:
            lines = [f"  {job.label}: {why}\n    in {job.run.folder}" for job, why in failures]
            raise UserError(
                f"{len(failures)} of {len(jobs)} runs failed. The same command tries them again.\n"
                + "\n".join(lines)
            )

    def _finished_elsewhere(self, jobs: Sequence[Job]) -> dict[Path, Record]:
        """The results at `skip` of the jobs that have not finished here, by the job's folder."""
        if not self.flags["skip"]:
            return {}
        path = OverridesParser.create().parse_override(f"skip={self.flags['skip']}").value()
        runs = [job.run for job in jobs if not job.run.finished]
        found = finished_among(read_results([str(path)]), (run.identity for run in runs))
        return {run.folder: result for run, result in zip(runs, found, strict=True) if result}

    def launch(self, jobs: Sequence[Job]) -> Failures:
        """Hand the jobs to the configured launcher."""
        master, failures = copy.deepcopy(self.master), Failures()  # it is fitted to these jobs
        callbacks: Any = _Callbacks(master)
        callbacks.on_multirun_start(config=master, config_name=self.name)
        with tempfile.TemporaryDirectory(prefix="gpcd-sweep-", ignore_cleanup_errors=True) as slots:
            allotment, at_once = fit_launcher(master, len(jobs), slots, self.flags["runs_per_gpu"])
            task = _Task(self.plan_run, self.summary, allotment)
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
