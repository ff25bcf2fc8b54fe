"""`--help`: the choices and the keys that a user can set."""

import re
from argparse import Namespace
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hydra import compose, initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from omegaconf import ListConfig, OmegaConf

from gpcd.commands.arguments import literal

# What a config's author writes, and a command line has no reason to change.
_FIXED = re.compile(
    r"hydra|sweep|recipe|dataset\.(nearest|class_shares|suggested)|\w+\.(name|_target_|note|search)"
)


def help_text(name: str, root: str, args: Namespace) -> str:
    """With the values that the overrides in `args` give. A config's own template comes first."""
    folders = [f"file://{Path(args.config_dir).resolve()}"] if args.config_dir else []
    search = [f"hydra.searchpath=[{literal(folder)}]" for folder in folders]
    with initialize_config_module(root, version_base="1.3"):
        config = compose(name, [*args.overrides, *search], return_hydra_config=True)
        options = GlobalHydra.instance().config_loader().get_group_options
        groups = sorted({group.partition("@")[0] for group in config.hydra.runtime.choices})
        choices = {
            g: options(g, config_name=name, overrides=search) for g in groups if "/" not in g
        }
    about = config.hydra.help
    if "$CONFIG" not in about.template:
        return str(about.template)
    listed = [f"  {group}={'|'.join(found)}" for group, found in choices.items()]
    parts = [
        about.header.strip(),
        "\n".join(["Choices:", *listed]) * bool(listed),
        "\n".join(["Keys, with their present values:", *_keys(config, "")]),
        "" if "Powered by" in about.footer else about.footer.strip(),
    ]
    return "\n\n".join(filter(None, parts))


def _keys(config: Any, prefix: str) -> Iterator[str]:
    for key in config:
        required = OmegaConf.is_missing(config, key)
        if required or not _FIXED.fullmatch(prefix + key):
            value = "(required)" if required else config[key]
            if isinstance(value, Mapping):
                yield from _keys(value, f"{prefix}{key}.")
            else:
                yield f"  {prefix}{key}={_shown(value)}"


def _shown(value: Any) -> str:
    if isinstance(value, ListConfig):
        return f"[{','.join(map(_shown, value))}]"
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
