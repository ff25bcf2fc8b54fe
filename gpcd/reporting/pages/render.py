"""Filling the report's templates. Every list and text has a limit, and so has the page's size."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from gpcd.records.record import Record
from gpcd.reporting.figures.examples import shade
from gpcd.reporting.figures.style import short
from gpcd.reporting.tables.layout import shown
from gpcd.review.measures import interval, verdict, with_interval
from gpcd.settings.checks import flatten

MOST_CLASSES, _MOST_SETTINGS, _LONGEST_TEXT = 25, 200, 600


@dataclass(frozen=True)
class Matrix:
    """A table of classes by classes. Each cell is its text and its colour."""

    names: list[str]
    cells: list[list[tuple[str, str]]]
    omitted: int

    @classmethod
    def of(cls, values: Any, names: Sequence[str], form: str, *, shares: bool = False) -> Self:
        """Shade each cell by its value if these are `shares`, and else by its share of the row.

        Of too many classes, those with the largest row totals are kept.
        """
        values = np.asarray(values)
        totals = values.sum(1)
        strength = values if shares else values / np.maximum(totals, 1)[:, None]
        kept = np.sort(np.argsort(-totals.round(6), kind="stable")[:MOST_CLASSES])
        cells = [[(f"{values[r, c]:{form}}", shade(-strength[r, c])) for c in kept] for r in kept]
        return cls(_told_apart([names[index] for index in kept]), cells, len(names) - len(kept))


@cache
def environment() -> Environment:
    loader = PackageLoader("gpcd.reporting.pages")
    made = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_bounded,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters |= {"short": short, "percent": _percent, "count": "{:,}".format}
    made.globals |= {"shade": shade, "most_classes": MOST_CLASSES, "zip": zip}
    made.globals |= {"interval": interval, "with_interval": with_interval, "verdict": verdict}
    # The page's policy lets this one script run, by its hash.
    script = loader.get_source(made, "review.js")[0]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    made.globals |= {"script": Markup(script), "script_hash": digest}
    return made


def render_page(template: str, record: Record, **content: Any) -> str:
    described = record["config"] | {k: record[k] for k in ("machine", "versions") if k in record}
    settings = [(key, shown(value)) for key, value in flatten(described).items()][:_MOST_SETTINGS]
    page = environment().get_template(template)
    return page.render(record=record, config=record["config"], settings=settings, **content)


def _told_apart(names: list[str]) -> list[str]:
    """Short names. Where their starts look the same, their ends are shown too."""
    cut = [short(name, 24) for name in names]
    return (
        cut
        if len(set(cut)) == len(cut)
        else [
            f"{short(name, 12)}{short(name[-24:], 24)}" if len(name) > 36 else short(name)
            for name in names
        ]
    )


def _bounded(value: Any) -> Any:
    """Pictures and the templates' own markup pass; any other text is cut short."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return short(value, _LONGEST_TEXT)
    return value


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"
