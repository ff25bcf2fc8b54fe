"""Checking settings against the annotated signature of the code that receives them."""

import difflib
import inspect
import typing
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from gpcd.errors import UserError

_RULES = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def defaults_of(target: Callable[..., Any]) -> dict[str, Any]:
    """The default of each argument that has one."""
    parameters = inspect.signature(target).parameters.values()
    return {p.name: p.default for p in parameters if p.default is not p.empty}


def check_settings(
    target: Callable[..., Any],
    settings: Mapping[str, Any],
    prefix: str = "",
    *,
    supplied: Collection[str] = (),
) -> dict[str, Any]:
    """`settings` checked against the signature of `target`, with its defaults filled in.

    Args:
        prefix: Stands before each key in a message, as in `"method."`.
        supplied: Arguments that the caller will pass itself, and that users may not set.
    """
    everything = inspect.signature(target).parameters.values()
    named = {
        p.name: p
        for p in everything
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL) and p.name not in supplied
    }
    takes_any = any(p.kind is p.VAR_KEYWORD for p in everything)
    for key in settings:
        if key in supplied or (key not in named and not takes_any):
            close = difflib.get_close_matches(key, named, n=1)
            hint = f"Did you mean {prefix}{close[0]}?" if close else f"Known: {', '.join(named)}."
            raise UserError(f"There is no setting {prefix}{key}. {hint if named else ''}".strip())

    checked = dict(settings)
    for name, parameter in named.items():
        if name in settings:
            checked[name] = _check_value(settings[name], _validator(target, name), prefix + name)
        elif parameter.default is parameter.empty:
            raise UserError(f"{prefix}{name} is required. Set it with {prefix}{name}=...")
        else:
            checked[name] = parameter.default
    return checked


@lru_cache(1024)  # a sweep checks the same signatures for each of its runs
def _validator(target: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    annotation: Any = _annotations(target).get(name, Any)
    return TypeAdapter(tuple[annotation], config=_RULES)


def _annotations(target: Callable[..., Any]) -> dict[str, Any]:
    try:
        function = target.__init__ if isinstance(target, type) else target  # type: ignore[misc]
        return typing.get_type_hints(function, include_extras=True)
    except NameError:  # a third-party class whose annotations exist for type checkers only
        return {}


def _check_value(value: Any, validator: TypeAdapter[Any], key: str) -> Any:
    try:
        return validator.validate_python((value,))[0]
    except ValidationError as error:
        reasons = dict.fromkeys(e["msg"].replace("Input", "it", 1) for e in error.errors())
        raise UserError(f"{key}={value!r} is not valid: {', or '.join(reasons)}.") from None


def flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def without(settings: Mapping[str, Any], keys: Collection[str], prefix: str = "") -> dict[str, Any]:
    """A copy of nested settings that lacks the dotted `keys`."""
    return {
        key: without(value, keys, f"{prefix}{key}.") if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if prefix + key not in keys
    }
