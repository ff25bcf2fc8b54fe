"""Modules that a user has built. A model's file holds their weights, but not their code."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from torch import nn

from gpcd.errors import UserError

GIVEN = "_given_"  # the key of a module's place among the user's modules


def described(value: Any, modules: list[nn.Module]) -> Any:
    """`value` with a plain group in the place of each module. Those are added to `modules`."""
    if isinstance(value, list | tuple):
        return [described(item, modules) for item in value]
    if not isinstance(value, nn.Module):
        return value
    modules.append(value)
    return {"name": type(value).__name__, GIVEN: len(modules) - 1}


def restored(value: Any, modules: Sequence[nn.Module]) -> Any:
    """The inverse of `described`."""
    if isinstance(value, list):
        return [restored(item, modules) for item in value]
    if not is_given(value):
        return value
    place = value[GIVEN]
    if place >= len(modules) or type(modules[place]).__name__ != value["name"]:
        raise UserError(
            f"This model holds the weights of your own {value['name']}, but not its code. Build it "
            f"as for training, and pass it as number {place + 1} in load(path, modules=[...])."
        )
    return modules[place]


def is_given(value: Any) -> bool:
    return isinstance(value, Mapping) and GIVEN in value


def copy_of(group: Mapping[str, Any], modules: Sequence[nn.Module]) -> nn.Module:
    """A copy to train, so that the user's own module stays as it is."""
    return deepcopy(restored(group, modules)).cpu()
