"""The `committee` setting: which members there are, and how a user's own are built and loaded."""

from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, Literal, NamedTuple

import torch
from annotated_types import MinLen
from torch import nn

from gpcd.ensemble.member import Predictor
from gpcd.errors import UserError
from gpcd.members.estimator import FittedEstimator, Trusted
from gpcd.members.folded import FoldModels
from gpcd.members.node_forest import FittedForest
from gpcd.members.node_network import FittedNetwork
from gpcd.nn.given import is_given
from gpcd.settings.groups import SOURCE, source_of, target_of

Listed = Annotated[list[Any], MinLen(1)]
"""Names of our members, and the user's own: objects, classes, dotted paths or groups."""
Committee = Literal["auto", "none"] | Listed
NodeCommittee = Literal["auto"] | Listed
GRAPH_MEMBERS, NODE_MEMBERS = ("cheap", "network"), ("cheap", "network", "propagation", "forest")


class Own(NamedTuple):
    """What loading needs from the user: their `modules`, and the types that are `trusted`."""

    modules: Sequence[nn.Module] = ()
    trusted: Trusted = ()


def checked_committee(committee: Any, ours: Collection[str]) -> Any:
    """With a group for each class or dotted path. Only nodes take a network of the user's here."""
    if isinstance(committee, str):
        return committee
    entries = [_as_group(entry, ours) for entry in committee]
    for entry in entries:
        if is_network(entry) and ours == GRAPH_MEMBERS:
            raise UserError("For graphs, give your network as `encoder`, and list `network` here.")
        if not (isinstance(entry, str) or is_network(entry)):
            classifier_of(entry)
    return entries


def named(committee: Sequence[Any]) -> dict[str, Any]:
    """A checked committee's entries, by the names of their members."""
    found: dict[str, Any] = {}
    for entry in committee:
        if isinstance(entry, str):
            found[entry] = entry
            continue
        stem = entry["name"] if isinstance(entry, Mapping) else type(entry).__name__
        taken = {*found, *NODE_MEMBERS}
        names = (stem, *(f"{stem} {number}" for number in range(2, len(taken) + 2)))
        found[next(name for name in names if name not in taken)] = entry
    return found


def is_network(entry: Any) -> bool:
    if is_given(entry) or not isinstance(entry, Mapping):
        return is_given(entry)
    return isinstance(target := target_of(entry), type) and issubclass(target, nn.Module)


def classifier_of(entry: Any) -> Any:
    """The scikit-learn classifier that an entry is, or describes."""
    from sklearn.base import BaseEstimator, is_regressor

    try:
        found = _instantiated(entry)
    except TypeError as error:
        raise UserError(f"The member {entry['_target_']} cannot be built: {error}") from error
    methods = all(hasattr(found, name) for name in ("fit", "predict", "get_params"))
    if not methods or (isinstance(found, BaseEstimator) and is_regressor(found)):
        raise UserError(f"The member {found!r} is not a classifier with scikit-learn's methods.")
    return found


def restored_member(state: dict[str, Any], own: Own, device: torch.device) -> FoldModels:
    def restore(model: dict[str, Any]) -> Predictor:
        if "skops" in model:
            return FittedEstimator.from_state(model, own.trusted)
        if "forest" in model:
            return FittedForest.from_state(model)
        return FittedNetwork.from_state(model, own.modules, device)

    return FoldModels.from_state(state, restore)


def with_templates(names: Any, members: Mapping[str, Predictor]) -> Any:
    """A stored committee, with an unfitted copy in the place of each member of the user's."""
    if isinstance(names, str):
        return names
    first = {n: m.models[0] for n, m in members.items() if isinstance(m, FoldModels)}
    return [getattr(first.get(name), "template", name) for name in names]


def _as_group(entry: Any, ours: Collection[str]) -> Any:
    if isinstance(entry, type):
        entry = f"{entry.__module__}.{entry.__qualname__}"
    if isinstance(entry, str) and entry not in ours:
        if "." not in entry:
            raise UserError(
                f"The committee has {entry!r}. A member is {', '.join(ours)}, or a model of your "
                "own, such as sklearn.svm.SVC."
            )
        entry = {"_target_": entry}
    if not isinstance(entry, Mapping) or is_given(entry):
        return entry
    target = target_of(entry)
    return {"name": target.__name__, **entry, **source_of(target)}


def _instantiated(value: Any) -> Any:
    """Groups may hold groups, and `_args_` has the positional arguments, as in Hydra."""
    if isinstance(value, list):
        return [*map(_instantiated, value)]
    if not (isinstance(value, Mapping) and "_target_" in value):
        return value
    settings = {
        k: _instantiated(v) for k, v in value.items() if k not in ("_target_", "name", SOURCE)
    }
    return target_of(value)(*settings.pop("_args_", ()), **settings)
