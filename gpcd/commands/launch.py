"""Starting Hydra for a command."""

import importlib
import re
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path

import hydra
import hydra.version
from hydra._internal.callbacks import Callbacks
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.global_hydra import GlobalHydra
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig

from gpcd.commands.plain import to_plain
from gpcd.errors import UserError, import_extra

_PATH_KEYS = (
    "out", "run", "runs", "input", "export", "parser", "embedder",
    "dataset.path", "dataset.parser", "dataset.embedder", "dataset.dig",
)  # fmt: skip
_SWEEP_KEYS = ("column", "dry_run")


def quote_path(argument: str, *, sweep: bool = False) -> str:
    """Quote the value of a path override, which Hydra cannot parse if it has `=`, `(` or `é`."""
    key, _, value = argument.partition("=")
    if key.lstrip("+") not in _PATH_KEYS or value in ("", "null") or value[0] in "'\"[":
        return argument
    parts = value.split(",") if sweep else [value]
    escaped = [
        re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + m[2].replace("'", "\\'"), p) for p in parts
    ]
    return f"{key}=" + ",".join(f"'{part}'" for part in escaped)


def launch(task: Callable[[DictConfig], object], name: str, root: str = "gpcd.configs") -> None:
    """Compose the config `name` of the package `root` with `sys.argv`, and call `task` on it."""
    sweep = bool({"-m", "--multirun"} & set(sys.argv))
    sys.argv[1:] = [quote_path(argument, sweep=sweep) for argument in sys.argv[1:]]
    _check_config_dir(get_args_parser().parse_known_args()[0])
    mistakes: list[UserError] = []

    def guarded(config: DictConfig) -> None:
        try:
            task(config)
        except UserError as error:  # raised through Hydra, it would get a second message
            mistakes.append(error)

    hydra.main(f"pkg://{root}", name, version_base="1.3")(guarded)()
    if mistakes:
        raise mistakes[0]


def _check_config_dir(args: Namespace) -> None:
    """Hydra takes each folder of `--config-dir` for a group, which hides a key of its name."""
    for override in args.overrides if args.config_dir else []:
        key, _, value = override.partition("=")
        folder = Path(args.config_dir, key).resolve()
        if key in _PATH_KEYS and (
            folder.is_dir() or Path(value.strip("'")).resolve().is_relative_to(folder)
        ):
            raise UserError(
                f"Hydra would take {folder} for a config group, and {key}= would not work. Keep "
                "your configs in a folder of their own, and give that to --config-dir."
            )


def launch_runs(experiment: str, name: str, root: str = "gpcd.configs") -> None:
    """Do the run that `sys.argv` describes, or with `-m` the sweep.

    Args:
        experiment: The module that has `plan_run(config)` and `summary(record, folder)`. It is
            imported late, so that `--help` is quick.
    """

    def single(config: DictConfig) -> None:
        if "sweep" in config:
            raise UserError("That experiment is a sweep of many runs. Add -m.")
        module = importlib.import_module(experiment)
        run = module.plan_run(to_plain(config))
        print(module.summary(run.execute(), run.folder))

    # Hydra's parser takes overrides only in one stretch, so `seed=0,1 -m method=cc` would fail.
    flags = [argument for argument in sys.argv[1:] if argument in ("-m", "--multirun")]
    sys.argv[1:] = flags[:1] + [argument for argument in sys.argv[1:] if argument not in flags]
    args = get_args_parser().parse_args()
    if args.multirun and not (args.help or args.hydra_help):
        if args.cfg or args.info:
            raise UserError("-m does not go with --cfg or --info. dry_run=true lists its runs.")
        try:
            _sweep(experiment, args.config_name or name, root, args)
        finally:
            GlobalHydra.instance().clear()
        return
    for override in args.overrides:
        if _key(override) in _SWEEP_KEYS:
            raise UserError(f"{override} is for sweeps. Add -m.")
    launch(single, name, root)


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def _sweep(experiment: str, name: str, root: str, args: Namespace) -> None:
    """Start Hydra as `hydra.main` would, but with our sweeper."""
    overrides = [quote_path(override, sweep=True) for override in args.overrides]
    dry_run = {_key(o): o.partition("=")[2].lower() for o in overrides}.get("dry_run", "false")
    if dry_run not in ("true", "false"):
        raise UserError(f"dry_run={dry_run} is not valid: it should be true or false.")
    for plugin in ("joblib", "submitit"):
        if any(override.startswith(f"hydra/launcher={plugin}") for override in overrides):
            import_extra(f"hydra_plugins.hydra_{plugin}_launcher", "sweeps")
    started = _start_hydra(name, root, args)
    composable = [override for override in overrides if _key(override) not in _SWEEP_KEYS]
    # The grid chooses the groups, so a setting of theirs can be applied only to each run.
    groups = set(started.config_loader.list_groups(""))
    general = [o for o in composable if _key(o).split(".")[0] not in groups or "." not in _key(o)]
    general += [override for override in composable if _key(override).startswith("hydra.")]
    master = started.compose_config(name, list(dict.fromkeys(general)), RunMode.MULTIRUN)
    master.hydra.mode = RunMode.MULTIRUN
    if not master.hydra.sweeper._target_.endswith(".BasicSweeper"):
        raise UserError("Sweeps here are grids. Leave hydra/sweeper out, and list the values.")

    from gpcd.commands.sweep.run import sweep

    module, callbacks = importlib.import_module(experiment), Callbacks(master)
    context = HydraContext(started.config_loader, callbacks)
    own = [o for o in overrides if not re.match(r"(hydra[./]|dry_run$)", _key(o))]
    callbacks.on_multirun_start(config=master, config_name=name)
    sweep(module.plan_run, module.summary, master, context, own, dry_run=dry_run == "true")
    callbacks.on_multirun_end(config=master, config_name=name)


def _start_hydra(name: str, root: str, args: Namespace) -> Hydra:
    hydra.version.setbase("1.3")
    search_path = create_config_search_path(args.config_path or f"pkg://{root}")
    _check_config_dir(args)
    if args.config_dir is not None:
        folder = Path(args.config_dir).resolve()
        if not folder.is_dir():
            raise UserError(f"--config-dir {folder} is not a folder.")
        search_path.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return Hydra.create_main_hydra2(name, search_path)
