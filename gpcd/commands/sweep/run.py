"""Running a sweep: skip what is finished, outlive what fails, and say what is left.

Hydra's own sweeper can do none of these, so this one takes its place and drives Hydra's
launchers. It serves any command that has a `plan_run`.
"""

import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hydra.core.plugins import Plugins
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import DictConfig

from gpcd.commands.sweep.plan import Job, Planner, plan_jobs, run_config
from gpcd.commands.sweep.workers import Share, fit_launcher, launcher_name
from gpcd.errors import UserError
from gpcd.records.record import CONFIG, Record

Summary = Callable[[Record, Path], str]
Failures = list[tuple[Job, str]]


@dataclass(frozen=True)
class _Task:
    """What a launcher calls for each run, maybe in another process. Returns why it failed."""

    plan_run: Planner
    summary: Summary
    share: Share

    def __call__(self, config: DictConfig) -> str | None:
        try:
            with self.share.applied(run_config(config)) as own:
                run = self.plan_run(own)
                print(self.summary(run.execute(), run.folder), end="\n\n", flush=True)
        except UserError as error:
            print(f"A run failed, and the sweep goes on: {error}", file=sys.stderr)
            return str(error)
        except Exception as error:
            traceback.print_exc()
            return f"{type(error).__name__}: {error}"
        return None


def sweep(
    plan_run: Planner,
    summary: Summary,
    master: DictConfig,
    context: HydraContext,
    overrides: Sequence[str],
    *,
    dry_run: bool = False,
) -> None:
    """Do the unfinished runs of a sweep.

    Args:
        master: The config as Hydra composes it for `-m`, with its `hydra` key.
        overrides: The command line's, without those of `hydra`.
        dry_run: Only list the runs that are left.

    Raises:
        UserError: Before any run, if a config is bad. After all runs, if some failed.
    """
    jobs = plan_jobs(plan_run, master, context.config_loader, overrides)
    left = [job for job in jobs if not job.run.finished]
    print(_outlook(len(jobs), left), flush=True)
    if dry_run:
        for job in left:
            print(f"  {job.label}  ({_state(job)})")
    if dry_run or not left:
        return
    failures: Failures = []
    with tempfile.TemporaryDirectory(prefix="gpcd-sweep-") as slots:
        share, at_once = fit_launcher(master, len(left), slots)
        task = _Task(plan_run, summary, share)
        launcher = Plugins.instance().instantiate_launcher(context, task, master)
        launch = _launch_pool if launcher_name(master) == "JoblibLauncher" else _launch_queue
        for start in range(0, len(left), at_once):
            failures += launch(launcher, left[start : start + at_once])
    print(f"{len(jobs) - len(failures)} of {len(jobs)} runs are finished.", flush=True)
    if failures:
        lines = [f"  {job.label}: {reason}\n    in {job.run.folder}" for job, reason in failures]
        raise UserError(
            f"{len(failures)} of {len(jobs)} runs failed. The same command tries them again.\n"
            + "\n".join(lines)
        )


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
