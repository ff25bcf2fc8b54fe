"""Config groups (dataset, noise, encoder, method, ...): checking them, and building from them.

A group is a mapping with a `name` for tables, a `_target_`, and that target's keyword
arguments. The target's signature is its schema. A `note` is for tables, and a `search` for
`gpcd tune`; neither is kept.
"""

import hashlib
import inspect
import json
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from gpcd.errors import UserError
from gpcd.settings.checks import check_settings, defaults_of

Config = dict[str, Any]
SEARCH = "search"
SOURCE = "_source_"  # the key of a hash of the files that define a plug-in
_LIBRARIES = {"gpcd", "sklearn", "torch", "torch_geometric", *sys.stdlib_module_names}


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
    own = {k: v for k, v in group.items() if k not in ("_target_", SOURCE, *shared)}
    for label in {"name", "note", SEARCH} - arguments.keys():
        own.pop(label, None)
    checked = check_settings(target, own, f"{key}.", supplied=supplied)
    if common:
        checked |= check_settings(common, {k: group[k] for k in shared if k in group}, f"{key}.")
    name = str(group.get("name") or group["_target_"].rpartition(".")[2])
    storable = {k: v for k, v in checked.items() if _is_plain(v)}
    storable |= source_of(target)
    return json.loads(json.dumps({"name": name, "_target_": group["_target_"], **storable}))


def build(group: Mapping[str, Any], *, without: Any = (), **supplied: Any) -> Any:
    """Call a checked group's target, with those of `supplied` that it has a parameter for."""
    target = target_of(group)
    parameters = inspect.signature(target).parameters
    dropped = ("_target_", SOURCE, *without, *["name"] * ("name" not in parameters))
    settings = {k: v for k, v in group.items() if k not in dropped}
    return target(**settings, **{k: v for k, v in supplied.items() if k in parameters})


def without_defaults(settings: Mapping[str, Any], *schemas: Callable[..., Any] | None) -> Config:
    """Only what differs from the defaults in the signatures of `schemas`."""
    defaults = {k: v for own in schemas if own for k, v in defaults_of(own).items() if _is_plain(v)}
    defaults = json.loads(json.dumps(defaults))
    return {k: v for k, v in settings.items() if k not in defaults or defaults[k] != v}


def source_of(target: Callable[..., Any]) -> Config:
    """For a plug-in, a hash of the files that define it and its base classes."""
    modules = (sys.modules.get(part.__module__) for part in getattr(target, "__mro__", [target]))
    own = [m for m in modules if m and m.__name__.partition(".")[0] not in _LIBRARIES]
    files = [Path(m.__file__) for m in dict.fromkeys(own) if getattr(m, "__file__", None)]  # type: ignore[arg-type]
    text = b"".join(file.read_bytes().replace(b"\r\n", b"\n") for file in files if file.is_file())
    return {SOURCE: hashlib.sha256(text).hexdigest()[:8]} if text else {}


def _is_plain(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True
