"""The command line, made fit for Hydra."""

import re
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import OverrideParseException

from gpcd.errors import UserError

SWEEP_KEYS = ("column", "dry_run", "force", "quick", "runs_per_gpu", "skip")
_QUOTES = "'\""
_PATH_KEYS = (
    "out", "run", "runs", "input", "export", "ranks", "plot", "tuned", "skip", "caption", "label",
    "votes", "reviewed", "truth", "parser", "embedder", "dataset.path", "dataset.parser",
    "dataset.embedder", "dataset.dig",
)  # fmt: skip


def read_arguments(*, sweep: bool = False) -> Namespace:
    """The overrides, quoted, and those of Hydra's flags that we act on. `unknown` has the rest."""
    parser = ArgumentParser(add_help=False)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--help", "-h", "--hydra-help", action="store_true")
    parser.add_argument("--cfg", "-c", "--info", "-i", nargs="?", const="all")
    for flag in ("dir", "path", "name"):
        parser.add_argument(f"--config-{flag}", f"-c{flag[0]}")
    args, unknown = parser.parse_known_intermixed_args()
    args.unknown = unknown
    args.multirun |= sweep or "hydra.mode=MULTIRUN" in args.overrides
    quoted = {override: quote(override, sweep=args.multirun) for override in args.overrides}
    args.overrides = [quoted[override] for override in args.overrides]
    sys.argv[1:] = [quoted.get(argument, argument) for argument in sys.argv[1:]]
    _check_config_dir(args)
    return args


def key_of(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def literal(text: str) -> str:
    """The text in Hydra's quotes."""
    return "'" + re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + m[2].replace("'", "\\'"), text) + "'"


def quote(override: str, *, sweep: bool = False) -> str:
    """Quote paths, and any name that Hydra cannot parse, such as one with `=`, `(` or `é`."""
    key, _, value = override.partition("=")
    if value in ("", "null") or value[0] in _QUOTES + "{":
        return override
    listed = value[0] + value[-1] == "[]"
    if listed or key_of(override) not in _PATH_KEYS:
        try:
            OverridesParser.create().parse_overrides([override])
            return override
        except OverrideParseException:
            pass
    if listed:
        items = re.findall(r"""\s*('[^']*'|"[^"]*"|[^,]+)""", value[1:-1])
        return f"{key}=[{','.join(i if i[0] in _QUOTES else literal(i.strip()) for i in items)}]"
    return f"{key}=" + ",".join(map(literal, value.split(",") if sweep else [value]))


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
