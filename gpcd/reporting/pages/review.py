"""The part of a report that both kinds of run share: what to do, the review and the annotators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from markupsafe import Markup

from gpcd.records.record import Record
from gpcd.reporting.figures.examples import Example
from gpcd.reporting.figures.reliability import Judged, reliability_figure
from gpcd.reporting.figures.style import data_uri
from gpcd.reporting.pages.render import Matrix, environment

_PICTURE_BYTES = 2_500_000
_RESOLVE = "To use it, run: gpcd resolve run=THIS_FOLDER reviewed=reviewed.csv out=NEW_FOLDER"
_NEXT_STEPS = {  # by whether the page has a folder, and whether that has several targets
    (True, False): _RESOLVE,
    (True, True): f"{_RESOLVE} target=NAME. Or put it beside your data, and train again.",
    (False, False): "To use it, call update(reviewed=pandas.read_csv('reviewed.csv')).",
}
Picture = Example | str
"""A graph or a sentence, or the URI of an image."""


@dataclass
class Review:
    """What the page asks an expert.

    Attributes:
        sheet: From `gpcd.review.worksheet`, with the queue cut to the page's length.
        classes: Their names.
        target: Its name, if the run has several.
        noun: What an item is, such as a molecule.
        queued: By their position, the pictures of queued items.
        sampled: Those of the random sample and of earlier answers, without the model's view.
    """

    sheet: dict[str, Any]
    classes: Sequence[str]
    target: str = ""
    noun: str = "graph"
    queued: dict[int, Picture] = field(default_factory=dict)
    sampled: dict[int, Picture] = field(default_factory=dict)

    @property
    def cards(self) -> list[dict[str, Any]]:
        return [*self.sheet["sample"], *self.sheet["queue"], *self.sheet["answered"]]

    def items(self, part: str) -> list[int]:
        return [row["item"] for row in self.sheet[part]]


def review_content(
    record: Record, reviews: Sequence[Review], curves: Mapping[str, Judged]
) -> dict[str, Any]:
    """What review.html needs. `curves` are labels that the truth has judged."""
    for review in reviews:
        audited, name = review.sheet["audited"], review.target or "Resolved labels"
        judged = np.array(audited["confidence"]), np.array(audited["right"])
        curves = {f"{name}, by random answers": judged, **curves}
    curves = {name: judged for name, judged in curves.items() if len(judged[0])}
    slots = [(review.target, row["id"]) for review in reviews for row in review.cards]
    parts = [
        vars(review)
        | {
            "number": f"-{number}" * bool(review.target),
            "slots": {name: slot for slot, (own, name) in enumerate(slots) if own == review.target},
            "confusions": _confusions(review),
            "pictures": _drawn(review, _PICTURE_BYTES // len(reviews)),
        }
        for number, review in enumerate(reviews)
    ]
    return {
        "parts": parts,
        "noun": reviews[0].noun if reviews else "graph",
        "reliability": Markup.escape(data_uri(reliability_figure(curves))) if curves else None,
        "answering": _answering(reviews, slots) if reviews else None,
        "next_step": _NEXT_STEPS[bool(record.get("folder")), "targets" in record],
    }


def judged(probabilities: np.ndarray, truth: np.ndarray, among: np.ndarray) -> Judged:
    """Of the items `among` that have a true label."""
    own = among & (truth >= 0)
    return probabilities[own].max(1), probabilities[own].argmax(1) == truth[own]


def _confusions(review: Review) -> list[Matrix]:
    annotators = review.sheet["annotators"] or {"classes": [], "rows": []}
    shown = [review.classes[c] for c in annotators["classes"]]
    return [Matrix.of(row["confusion"], shown, ".2f", shares=True) for row in annotators["rows"]]


def _drawn(review: Review, room: int) -> dict[tuple[str, int], Markup]:
    """As many pictures as fit in so many bytes, the earliest of each list first."""
    parts: Any = environment().get_template("parts.html").module
    waiting = [
        (place, part, item, picture)
        for part, pictures in (("queue", review.queued), ("sample", review.sampled))
        for place, (item, picture) in enumerate(pictures.items())
    ]
    drawn = {}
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


def _answering(reviews: Sequence[Review], slots: list[tuple[str, str]]) -> dict[str, Any]:
    """For review.js. Ids and classes are whole here."""
    answers = ((r, name, label) for r in reviews for name, label in r.sheet["answers"])
    return {
        "keys": reviews[0].sheet["keys"],
        "unit": reviews[0].sheet["unit"],
        "classes": {review.target: list(review.classes) for review in reviews},
        "slots": slots,
        "earlier": [(review.target, name, review.classes[c]) for review, name, c in answers],
    }
