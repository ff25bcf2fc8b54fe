"""Starting Hydra for a command."""

import sys
from argparse import Namespace
from collections.abc import Callable

import hydra
from hydra.errors import HydraException
from omegaconf import DictConfig

from gpcd.commands.arguments import read_arguments
from gpcd.commands.help import help_text
from gpcd.errors import UserError

ROOT = "gpcd.configs"
_NO_TRACE = (
    "hydra.run.dir=.",
    "hydra.output_subdir=null",
    "hydra/job_logging=none",
    "hydra/hydra_logging=none",
)


def launch(task: Callable[[DictConfig], object], name: str | None, root: str = ROOT) -> None:
    """Compose the config `name` of the package `root` with `sys.argv`, and call `task` on it."""
    args = read_arguments()
    if args.help and name and "--hydra-help" not in sys.argv:
        print(help_text(name, root, args))
        return
    endings: list[Exception] = []

    def guarded(config: DictConfig) -> None:
        try:
            task(config)
        except (UserError, HydraException, BrokenPipeError) as error:
            endings.append(error)  # Hydra would add a message of its own

    hydra.main(f"pkg://{root}", name, version_base="1.3")(guarded)()
    if endings:
        raise endings[0]


def within_hydra(task: Callable[[], object], args: Namespace, root: str = ROOT) -> None:
    """Call a task that composes configs of its own, from the folders that `args` names."""
    if args.cfg:
        raise UserError("A sweep does not go with --cfg or --info. dry_run=true lists its runs.")
    if args.unknown:
        raise UserError(f"There is no flag {args.unknown[0]}. --help shows what there is.")
    folders = {"--config-dir": args.config_dir, "--config-path": args.config_path}
    sys.argv[1:] = [*(f"{flag}={own}" for flag, own in folders.items() if own), *_NO_TRACE]
    launch(lambda _: task(), None, root)
