"""Finding the runs of release 0.1.0, whose commands had other defaults.

`configs/released/` holds that release's file of each data set whose defaults have changed.
"""

import logging
from collections.abc import Callable
from contextlib import suppress

from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException

from gpcd.errors import UserError
from gpcd.records.folders import Run
from gpcd.settings.groups import Config

Planner = Callable[[Config], Run]
Composer = Callable[[list[str]], Config]


def released_run(
    plan_run: Planner, compose: Composer, overrides: list[str]
) -> tuple[Run, list[str]] | None:
    """The run that 0.1.0 began for these overrides, if any, and the overrides that compose it."""
    dataset = HydraConfig.get().runtime.choices.get("dataset")
    if dataset not in GlobalHydra.instance().config_loader().get_group_options("released"):
        return None
    overrides = [*overrides, f"dataset=../released/{dataset}"]
    with suppress(UserError, HydraException):  # as for a setting that the release did not have
        run = plan_run(compose(overrides))
        if (claim := run.claim) and claim["format_version"] == 1:
            logging.getLogger(__name__).info(
                "%s is this command's run from gpcd 0.1.0, and keeps the defaults of that release. "
                "For today's, set another `runs` or `out`.",
                run.folder,
            )
            return run, overrides
    return None
