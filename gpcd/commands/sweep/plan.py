"""Composing and checking every run of a sweep, before any of them starts."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import cast

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf

from gpcd.commands.arguments import key_of, literal
from gpcd.commands.plain import GRID, run_config, to_plain
from gpcd.commands.sweep.grid import Grid, axes_of, expand
from gpcd.errors import UserError
from gpcd.records.folders import Planner, Run
from gpcd.settings.checks import check_settings, without
from gpcd.settings.groups import Config
from gpcd.system.progress import progress


@dataclass(frozen=True)
class Job:
    """A run, the overrides that compose it, those that tell it from the others, and the result."""

    run: Run
    overrides: list[str]
    label: str
    composed: Config


def grid_of(master: DictConfig, *, quick: bool) -> Grid:
    stated = to_plain(master[GRID]) if GRID in master else {}
    grid = Grid(**check_settings(Grid, stated, f"{GRID}."))
    grid.over += [f"{key}={value}" for key, value in (master.hydra.sweeper.params or {}).items()]
    if quick and not grid.quick:
        raise UserError("quick=true needs an experiment that has a quick variant, such as table1.")
    return Grid(grid.over + grid.quick, extra=grid.extra, table=grid.table) if quick else grid


def plan_jobs(
    plan_run: Planner,
    grid: Grid,
    master: DictConfig,
    loader: ConfigLoader,
    overrides: Sequence[str],
) -> list[Job]:
    """The distinct runs that `overrides` and an experiment's grid ask for."""
    parser = OverridesParser.create(config_loader=loader)
    given = axes_of(overrides, parser)
    if len(given.get("experiment", [])) > 1:
        raise UserError("Each experiment is a sweep of its own. Give one at a time.")
    runs = expand(grid, given, parser)
    shared = set(runs[0]).intersection(*runs) if len(runs) > 1 else set()
    compose = _composer(master, loader, parser)
    jobs: dict[Path, Job] = {}
    for own in progress(runs, "Checking the configs"):
        label = " ".join(override for override in own if override not in shared)
        try:
            config = compose(own)
            run = plan_run(config)
            run.check_folder()
        except (UserError, HydraException) as error:
            reason = str(error).split("Config search path:")[0].strip()
            raise UserError(
                f"Nothing was run, because of {label or 'the config'}: {reason}"
            ) from None
        # A worker composes the config again, when `${now:...}` would be later.
        place = [f"{key}={literal(run.config[key])}" for key in ("runs", "out") if run.config[key]]
        job = jobs.setdefault(run.folder.resolve(), Job(run, own + place, label, config))
        if job.run.identity.outline != run.identity.outline:
            raise UserError(
                f"Several runs of the sweep would share out={run.folder}. Leave `out` out: "
                "runs=FOLDER gives each a folder of its own there."
            )
    return list(jobs.values())


def _composer(
    master: DictConfig, loader: ConfigLoader, parser: OverridesParser
) -> Callable[[list[str]], Config]:
    """Composing is slow, so runs that differ only in seed do it once. All have one `now`.

    Nor is a run composed if it differs from an earlier one in its method alone, and another such
    pair has shown that this exchange of methods changes nothing else.
    """
    now = datetime.now()
    OmegaConf.register_new_resolver("now", lambda pattern: now.strftime(pattern), replace=True)
    firsts: dict[tuple[str, ...], tuple[tuple[str, ...], DictConfig]] = {}
    exchanges: dict[tuple[tuple[str, ...], ...], Config] = {}

    @cache
    def composed(overrides: tuple[str, ...]) -> tuple[DictConfig, Config | None]:
        """A config, and the method to put in it."""
        method = tuple(o for o in overrides if key_of(o).partition(".")[0] == "method")
        others = tuple(o for o in overrides if o not in method)
        before, base = firsts.get(others, ((), None))
        if base is not None and (before, method) in exchanges:
            return base, exchanges[before, method]
        config = loader.load_sweep_config(master, list(overrides))
        if base is None:
            firsts[others] = method, config
        elif _exchangeable(config, base):
            exchanges[before, method] = to_plain(config.method)
        return config, None

    def compose(overrides: list[str]) -> Config:
        seeds = [override for override in overrides if override.startswith("seed=")]
        config, method = composed(tuple(o for o in overrides if o not in seeds))
        HydraConfig.instance().set_config(config)
        for seed in seeds:
            config.seed = parser.parse_override(seed).value()
        return run_config(config) | ({} if method is None else {"method": method})

    return compose


def _exchangeable(config: DictConfig, base: DictConfig) -> bool:
    """Whether two configs differ in `method` alone, with no interpolation to or from it."""
    own, other = (cast(Config, OmegaConf.to_container(each)) for each in (config, base))
    rest, other_rest = (without(each, ["method", "seed", "hydra"]) for each in (own, other))
    linked = "${" in str(own.get("method", "${")) or re.search(r"\$\{[^}]*method", str(rest))
    return rest == other_rest and not linked
