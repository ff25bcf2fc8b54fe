"""The options with which `table` and `figure` choose among runs."""

from typing import Any

from gpcd.errors import UserError
from gpcd.records.record import Record
from gpcd.reporting.tables.graph import check_keys
from gpcd.reporting.tables.layout import shown
from gpcd.settings.checks import flatten

FILTERS = {
    "method": "method.name",
    "dataset": "dataset.name",
    "noise": "noise.name",
    "seed": "seed",
}
LISTS = ("rows", "choose", *FILTERS)


def listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def matching(results: list[Record], where: dict[str, Any], named: dict[str, Any]) -> list[Record]:
    """The results that have a wanted value of each key. `where` passes those without the key."""
    settings = [flatten(result["config"]) for result in results]
    where = flatten(where)
    check_keys(list(where), sorted({key for own in settings for key in own}), "where")
    kept = list(zip(results, settings, strict=True))
    for key, wanted in (where | named).items():
        present = {_loosely(own[key]): shown(own[key]) for _, own in kept if key in own}
        values = [wanted] if _loosely(wanted) in present else listed(wanted)
        accepted = {_loosely(value) for value in values}
        # A seed may simply not have run yet, but any other absent value is a slip.
        absent = [shown(value) for value in values if _loosely(value) not in present]
        if absent and (key != "seed" or len(absent) == len(values)):
            have = ", ".join(sorted(present.values())) or "none"
            raise UserError(f"No run has {key}={absent[0]}. They have: {have}.")
        kept = [
            (result, own)
            for result, own in kept
            if (_loosely(own[key]) in accepted if key in own else key not in named)
        ]
    return [result for result, _ in kept]


def _loosely(value: Any) -> str:
    """So that `reddit_multi_5k`, the config's name, finds REDDIT-MULTI-5K."""
    return shown(value).lower().replace("-", "_")


def spelt_out(argument: str) -> str:
    """`method=cc,gpcd` as `only.method=[cc,gpcd]`. Hydra would see a sweep over a group."""
    key, equals, value = argument.partition("=")
    if key in LISTS and "," in value and value[0] != "[":
        value = f"[{value}]"
    return f"{'only.' if key in ('experiment', *FILTERS) else ''}{key}{equals}{value}"
