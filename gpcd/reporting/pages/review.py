"""The part of a report that both kinds of run share: what to do, the review and the annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from markupsafe import Markup

from gpcd.records.folders import hashed
from gpcd.records.record import Record
from gpcd.reporting.figures.examples import Example
from gpcd.reporting.figures.reliability import Judged, reliability_figure
from gpcd.reporting.figures.style import data_uri
from gpcd.reporting.pages.render import Matrix, environment
from gpcd.system.spreadsheet import as_text

_PICTURE_BYTES = 4_000_000
Picture = Example | str
"""A graph or a sentence, or the URI of an image."""


@dataclass
class Review:
    """What the page asks an expert.

    Attributes:
        sheet: From `gpcd.review.worksheet`, with the queue cut to the page's length.
        queued: By their position, the pictures of queued items.
        sampled: Those of the random sample, which show no opinion of the model's.
    """

    sheet: dict[str, Any]
    queued: dict[int, Picture] = field(default_factory=dict)
    sampled: dict[int, Picture] = field(default_factory=dict)

    def items(self, part: str) -> list[int]:
        return [row["item"] for row in self.sheet[part]]


def review_content(
    record: Record, review: Review | None, curves: Mapping[str, Judged]
) -> dict[str, Any]:
    """What review.html needs. `curves` are labels that the truth has judged."""
    names, sheet = record["data"]["classes"], review.sheet if review else None
    audited = {key: np.array(values) for key, values in (sheet or {}).get("audited", {}).items()}
    if len(audited.get("right", ())):
        curves = {
            "Resolved labels, by random answers": (audited["confidence"], audited["right"]),
            **curves,
        }
    curves = {name: judged for name, judged in curves.items() if len(judged[0])}
    annotators = sheet["annotators"] if sheet else None
    return {
        "sheet": sheet,
        "measured": record.get("review", {}).get("audit"),
        "audited": {key: values.mean() for key, values in audited.items() if len(values)},
        "reliability": Markup.escape(data_uri(reliability_figure(curves))) if curves else None,
        "confusions": _confusions(annotators, names) if annotators else [],
        "pictures": _drawn(review) if review else {},
        "answering": _answering(record, sheet) if sheet else None,
    }


def judged(probabilities: np.ndarray, truth: np.ndarray, among: np.ndarray) -> Judged:
    """Of the items `among` that have a true label."""
    own = among & (truth >= 0)
    return probabilities[own].max(1), probabilities[own].argmax(1) == truth[own]


def _confusions(annotators: Mapping[str, Any], names: Sequence[str]) -> list[Matrix]:
    shown = [names[c] for c in annotators["classes"]]
    return [Matrix.of(row["confusion"], shown, ".2f", shares=True) for row in annotators["rows"]]


def _drawn(review: Review) -> dict[tuple[str, int], Markup]:
    """As many pictures as fit in the page, the earliest of each list first."""
    parts: Any = environment().get_template("parts.html").module
    waiting = [
        (place, part, item, picture)
        for part, pictures in (("queue", review.queued), ("sample", review.sampled))
        for place, (item, picture) in enumerate(pictures.items())
    ]
    drawn, room = {}, _PICTURE_BYTES
    for _, part, item, picture in sorted(waiting, key=lambda entry: entry[0]):
        html = (
            parts.image(Markup.escape(picture))
            if isinstance(picture, str)
            else parts.shaded(picture)
        )
        if (room := room - len(html.encode())) < 0:
            break
        drawn[part, item] = html
    return drawn


def _answering(record: Record, sheet: Mapping[str, Any]) -> dict[str, Any]:
    """For review.js. Ids and classes are whole here, and as a CSV file must have them."""
    return {
        "key": "gpcd " + hashed({"run": record["identity"], "data": record["data"]["digest"]}),
        "unit": sheet["unit"],
        "classes": list(map(as_text, record["data"]["classes"])),
        "ids": {row["item"]: as_text(row["id"]) for row in (*sheet["queue"], *sheet["sample"])},
        "earlier": [(as_text(name), label) for name, label in sheet["answers"]],
    }
