"""From a pandas table of votes to posteriors, with no graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gpcd.data.files.classes import class_finder
from gpcd.data.frames import keyed, read_labels, text_of
from gpcd.errors import UserError
from gpcd.labels.annotations import certain
from gpcd.labels.annotators import AnnotatorModel, fit_annotators
from gpcd.labels.clues import Clues
from gpcd.labels.correction import Correction
from gpcd.labels.votes import by_value
from gpcd.system.limits import within_memory
from gpcd.system.spelling import missing_marks

_SMOOTHING = 0.01


class ResolvedVotes(NamedTuple):
    """What `resolve_votes` finds.

    Attributes:
        posteriors: A row for each item, and a column for each class.
        annotators: `annotator,votes,accuracy,low,high,flag`.
        model: For each annotator's `confusion`, and for new votes.
    """

    posteriors: pd.DataFrame
    annotators: pd.DataFrame
    model: AnnotatorModel


@within_memory()
def resolve_votes(
    table: pd.DataFrame,
    probabilities: Any = None,
    *,
    classes: Sequence[Any] | None = None,
    reviewed: Mapping[Any, Any] | pd.Series | pd.DataFrame | None = None,
    prior: Sequence[float] | None = None,
    ordinal: bool = False,
    dataset_settings: Mapping[str, Any] | None = None,
) -> ResolvedVotes:
    """P(class | votes) for each item, and how far each annotator can be trusted.

    Args:
        table: Votes in any layout of `labels.csv`, such as a row for each vote, with the columns
            `graph` (or `node`, `item`, `task`), `label`, `annotator` and perhaps `rank`.
        probabilities: From any model, each made without that item's votes. A DataFrame with
            items as its index and classes as its columns, or an array `[N, D]` if items are row
            numbers.
        classes: By default the columns of `probabilities`, or else the sorted labels.
        reviewed: Final answers: a mapping, or a table. They also correct the other items.
        prior: The class shares, if they are known.
        ordinal: Whether the classes are ordered. Unless they are numbers, give `classes` in order.
        dataset_settings: How to read the table: `dataset` keys, such as `columns`.

    Examples:
        >>> import pandas as pd
        >>> votes = pd.DataFrame({"ann": ["cat", "fox", "fox"], "bo": ["cat", "fox", None]})
        >>> list(resolve_votes(votes).posteriors.idxmax(axis=1))
        ['cat', 'fox', 'fox']
    """
    items, log_prior = None, None
    settings = {**(dataset_settings or {}), "ordinal": ordinal}
    if isinstance(probabilities, pd.DataFrame):
        items = list(probabilities.index)
        if classes is None:
            classes = by_value(list(probabilities), "`classes`") if ordinal else list(probabilities)
    elif probabilities is not None:
        items = list(range(len(probabilities)))
    elif isinstance(table, pd.DataFrame):
        column = settings.get("columns", {}).get("graph", "graph")
        named = {
            text_of(item): item
            for item in keyed(table, None, settings)[column].dropna().unique().tolist()
        }
        absent = missing_marks(named)[0]  # which the reader then refuses
        items = sorted(
            (named[name] for name in named.keys() - absent),
            key=lambda item: (isinstance(item, str), item),
        )
    _, given, classes = read_labels(items, table, reviewed, classes, settings)
    if probabilities is not None:
        log_prior = _log_prior(probabilities, classes)
    shares = None if prior is None else torch.tensor(list(prior), dtype=torch.float32)
    assert given.votes is not None
    model = fit_annotators(
        given.votes, *given.candidates.shape, log_prior=log_prior, known=given.answers, prior=shares
    )
    logits = torch.zeros_like(given.candidates) if log_prior is None else log_prior
    _, posterior = Correction.fit(Clues(given, model.before_answers, logits))
    posteriors = pd.DataFrame(certain(posterior, given.answers).double().numpy(), items, classes)
    if probabilities is None:
        posteriors = posteriors[given.labelled.numpy()]
    return ResolvedVotes(posteriors, model.table(), model)


def _log_prior(probabilities: Any, classes: Sequence[Any]) -> Tensor:
    values = np.asarray(probabilities, dtype=float)
    columns: Any = range(len(classes))
    if isinstance(probabilities, pd.DataFrame):
        columns = list(map(class_finder(list(probabilities)), classes))
    if values.ndim != 2 or values.shape[1] != len(classes) or None in columns:
        raise UserError(f"probabilities needs a column for each of {list(classes)}.")
    valid = (values >= 0).all(1) & np.isclose(values.sum(1), 1, atol=0.05)
    if not valid.all():
        item = list(getattr(probabilities, "axes", [range(len(values))])[0])[int(valid.argmin())]
        raise UserError(f"The probabilities of {item!r} must not be negative, and sum to 1.")
    # A forest gives exact zeros, which no temperature could soften.
    return (torch.tensor(values[:, columns]).float() + _SMOOTHING / len(classes)).log()
