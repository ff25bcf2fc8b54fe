"""Starting Hydra for a command."""

import re
import sys
from collections.abc import Callable

import hydra
from omegaconf import DictConfig

_PATH_KEYS = (
    "out", "run", "runs", "input", "dataset.path", "dataset.parser", "dataset.embedder", "dataset.dig",
)  # fmt: skip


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
    hydra.main(f"pkg://{root}", name, version_base="1.3")(task)()
