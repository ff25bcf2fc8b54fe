"""Config groups (dataset, noise, encoder, method, ...): checking them, and building from them.

A group is a mapping with a `name` for tables, a `_target_`, and that target's keyword
arguments. The target's signature is its schema. A `note` is for tables, and a `search` for
`gpcd tune`; neither is kept.
"""

import inspect
import json
import pkgutil
from collections.abc import Callable, Collection, Mapping
from typing import Any

from gpcd.errors import UserError
from gpcd.settings.checks import check_settings, defaults_of

Config = dict[str, Any]
SEARCH = "search"


def target_of(group: Mapping[str, Any]) -> Callable[..., Any]:
    try:
        return pkgutil.resolve_name(group["_target_"])
    except (KeyError, ImportError, AttributeError, ValueError) as error:
        raise UserError(
            f"Cannot import _target_={group.get('_target_')}. Check the spelling, and that its "
            f"module is installed or on PYTHONPATH. ({error})"
        ) from None


def check_group(
    group: Mapping[str, Any],
    key: str,
    *,
    supplied: Collection[str] = (),
    common: Callable[..., Any] | None = None,
) -> Config:
    """The group checked against its target's signature, with that signature's defaults added.

    Args:
        key: The group's place in the config, for messages.
        supplied: Arguments that `build` will be given, and that users may not set.
        common: The schema of keys that every member of the group has, besides its target's.
    """
    target = target_of(group)
    shared = inspect.signature(common).parameters if common else {}
    arguments = inspect.signature(target).parameters
    own = {k: v for k, v in group.items() if k not in ("_target_", *shared)}
    for label in {"name", "note", SEARCH} - arguments.keys():
        own.pop(label, None)
    checked = check_settings(target, own, f"{key}.", supplied=supplied)
    if common:
        checked |= check_settings(common, {k: group[k] for k in shared if k in group}, f"{key}.")
    name = str(group.get("name") or group["_target_"].rpartition(".")[2])
    storable = {k: v for k, v in checked.items() if _is_plain(v)}
    return json.loads(json.dumps({"name": name, "_target_": group["_target_"], **storable}))


def build(group: Mapping[str, Any], *, without: Collection[str] = (), **supplied: Any) -> Any:
    """Call a checked group's target, with those of `supplied` that it has a parameter for."""
    target = target_of(group)
    parameters = inspect.signature(target).parameters
    dropped = ("_target_", *without) if "name" in parameters else ("_target_", "name", *without)
    settings = {k: v for k, v in group.items() if k not in dropped}
    return target(**settings, **{k: v for k, v in supplied.items() if k in parameters})


def without_defaults(settings: Mapping[str, Any], *schemas: Callable[..., Any] | None) -> Config:
    """Only what differs from the defaults in the signatures of `schemas`."""
    defaults = {k: v for own in schemas if own for k, v in defaults_of(own).items() if _is_plain(v)}
    defaults = json.loads(json.dumps(defaults))
    return {k: v for k, v in settings.items() if k not in defaults or defaults[k] != v}


def _is_plain(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True
