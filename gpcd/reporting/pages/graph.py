"""The report of a run of train.py."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import torch
from markupsafe import Markup
from scipy.special import softmax

from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.explain import Cause
from gpcd.metrics import per_class
from gpcd.records.record import Record
from gpcd.reporting.figures.curves import run_figure
from gpcd.reporting.figures.examples import KINDS, Example
from gpcd.reporting.figures.reliability import Judged
from gpcd.reporting.figures.style import data_uri
from gpcd.reporting.pages.render import Matrix, render_page
from gpcd.reporting.pages.review import Review, judged, review_content

_MOST_CAUSES, _MOST_VOTES, _MOST_WORDS = 18, 4, 6
Arrays = Mapping[str, np.ndarray]


@dataclass
class Findings:
    """What a run's model and data add to its record. Any of it may be lacking.

    Attributes:
        notes: What could not be shown, and why.
        kind: The kind of evidence in the examples.
        causes: All causes, or None if the method has none or the model is gone.
        cause_examples: By a cause's index, the graph of its nearest node.
        examples: Explained predictions.
        review: The graphs to put to an expert.
    """

    notes: list[str] = field(default_factory=list)
    kind: str | None = None
    causes: list[Cause] | None = None
    cause_examples: dict[int, Example] = field(default_factory=dict)
    examples: list[Example] = field(default_factory=list)
    review: Review | None = None


def leading_causes(causes: Sequence[Cause]) -> list[Cause]:
    """The causes to show: of each class in turn, the next by its vote's lead times √size."""

    def lead(cause: Cause) -> float:
        first, second, *_ = sorted(cause.vote.values(), reverse=True)
        return (first - second) * cause.size**0.5

    ranked: dict[str, list[Cause]] = {label: [] for cause in causes[:1] for label in cause.vote}
    for cause in sorted(causes, key=lead, reverse=True):
        ranked[cause.label].append(cause)
    kept = list(filter(None, chain(*zip_longest(*ranked.values()))))[:_MOST_CAUSES]
    return sorted(kept, key=lambda cause: list(ranked).index(cause.label))


def graph_page(record: Record, arrays: Arrays | None, found: Findings) -> str:
    """`arrays` are those of `predictions.npz`."""
    names, noise = record["data"]["classes"], record["report"].get("noise model")
    square = noise is not None and np.ndim(noise["table"]) == 2
    sizes = np.sum((record["test_classes"] or {}).get("confusion", [[0]]), 1)
    return render_page(
        "graph.html",
        record,
        found=found,
        evidence=KINDS.get(found.kind or ""),
        curves=record["history"] and Markup.escape(data_uri(run_figure(record))),
        confusion=_confusion(record, arrays),
        noise=noise,
        noise_matrix=Matrix.of(noise["table"], names, ".2f", shares=True) if square else None,
        causes=[_cause(cause) for cause in leading_causes(found.causes or [])],
        members=_members(record),
        tested=int(sizes.sum()),
        rivals=_rivals(record, sizes) if sizes.any() else {},
        **review_content(
            record,
            [found.review] if found.review else [],
            {} if arrays is None else _curves(record, arrays),
        ),
    )


def _rivals(record: Record, sizes: np.ndarray) -> dict[str, float]:
    """Test accuracies to beat, given the `sizes` of the test graphs' classes."""
    commonest = _members(record).get("commonest class", {}).get("test_accuracy")
    return {
        "always the commonest class": sizes.max() / sizes.sum() if commonest is None else commonest
    }


def _members(record: Record) -> dict[str, Any]:
    """A committee's figures, beside those of its members and of the simple rivals."""
    return (record.get("committee") or {}).get("members", {})


def _curves(record: Record, arrays: Arrays) -> dict[str, Judged]:
    """Labels that were told their truth would flatter the curve of the resolved ones."""
    truth, splits = arrays["y"], arrays["splits"]
    curves = {
        "Predictions, on test graphs": judged(softmax(arrays["logits"], 1), truth, splits == TEST)
    }
    told = record["config"]["knowledge"]["true_labels"] or record.get("review", {}).get("answers")
    if not (told or record.get("ceiling")):
        curves["Resolved training labels"] = judged(arrays["resolved"], truth, splits == TRAIN)
    return curves


def _confusion(record: Record, arrays: Arrays | None) -> dict[str, Any] | None:
    """Of the test graphs or, failing true labels there, of the validation or training graphs."""
    names, part, scores = record["data"]["classes"], "test", record["test_classes"]
    for name, split in (("validation", VAL), ("training", TRAIN)):
        if scores is None and arrays is not None:
            own = (torch.from_numpy(arrays[k][arrays["splits"] == split]) for k in ("logits", "y"))
            part, scores = name, per_class(next(own), next(own), names)
    if scores is None:
        return None
    return {"part": part, "matrix": Matrix.of(scores["confusion"], names, ","), **scores}


def _cause(cause: Cause) -> dict[str, Any]:
    strongest = sorted(cause.vote, key=lambda name: (name != cause.label, -abs(cause.vote[name])))
    words = Counter(member.name for member in cause.nearest if member.name is not None)
    return {
        "cause": cause,
        "votes": [(name, cause.vote[name]) for name in strongest[:_MOST_VOTES]],
        "words": words.most_common(_MOST_WORDS),
    }
