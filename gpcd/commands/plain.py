"""Composed Hydra configs as plain values. `gpcd.settings.groups` checks and builds their groups."""

from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gpcd.errors import UserError
from gpcd.settings.groups import Config

GRID = "sweep"


def to_plain(config: DictConfig) -> Config:
    """The config as plain values, with interpolations resolved."""
    try:
        plain: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        key = error.full_key
        raise UserError(f"{key} is required. Set it with {key}=...") from None
    except OmegaConfBaseException as error:
        raise UserError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from None
    return plain


def run_config(config: DictConfig) -> Config:
    """A composed config as plain values, without the keys that concern a whole sweep."""
    keys = [str(key) for key in config if key not in ("hydra", GRID)]
    return to_plain(OmegaConf.masked_copy(config, keys))
