"""Composed Hydra configs as plain values. `gpcd.settings.groups` checks and builds their groups."""

from typing import Any

from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from gpcd.errors import UserError
from gpcd.settings.groups import Config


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
