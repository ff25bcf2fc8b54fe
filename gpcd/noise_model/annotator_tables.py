"""From a pandas table of votes to posteriors, with no graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from gpcd.errors import UserError
from gpcd.noise_model.annotators import AnnotatorModel, fit_annotators
from gpcd.noise_model.votes import Votes

_ROLES = {
    "graph": ("graph", "node", "item", "task"),
    "label": ("label",),
    "annotator": ("annotator", "worker"),
}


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


def resolve_votes(
    table: pd.DataFrame,
    probabilities: Any = None,
    *,
    classes: Sequence[Any] | None = None,
    reviewed: Mapping[Any, Any] | pd.Series | None = None,
    prior: Sequence[float] | None = None,
) -> ResolvedVotes:
    """P(class | votes) for each item, and how far each annotator can be trusted.

    Args:
        table: A row for each vote, with the columns `graph` (or `node`, `item`, `task`), `label`
            and `annotator` (or `worker`). A cell of `label` may hold a list.
        probabilities: From any model, each made without that item's votes. A DataFrame with
            items as its index and classes as its columns, or an array `[N, D]` if items are row
            numbers.
        classes: By default the columns of `probabilities`, or else the sorted labels.
        reviewed: Final answers, by item.
        prior: The class shares, if they are known.
    """
    rows, answers = _rows(table), pd.Series(reviewed, dtype=object).dropna()
    if classes is None:
        named = isinstance(probabilities, pd.DataFrame)
        classes = list(probabilities) if named else _sorted(pd.concat([rows["label"], answers]))
    items, log_prior = _sorted(rows["graph"]), None
    if probabilities is not None:
        items, log_prior = _log_prior(probabilities, classes)
    if (answers.groupby(level=0).nunique() > 1).any():
        item = answers.groupby(level=0).nunique().idxmax()
        raise UserError(f"reviewed gives {item!r} two different answers. Keep one.")
    known = torch.full((len(items),), -1)
    answered = _positions(answers.index.to_series(), items, "reviewed", "item")
    known[answered] = _positions(answers, classes, "reviewed", "class")
    shares = None if prior is None else torch.tensor(list(prior), dtype=torch.float32)
    votes = votes_from_table(table, items, classes)
    model = fit_annotators(
        votes, len(items), len(classes), log_prior=log_prior, known=known, prior=shares
    )
    posteriors = pd.DataFrame(model.posterior.double().numpy(), items, list(classes))
    return ResolvedVotes(posteriors, model.table(), model)


def votes_from_table(table: pd.DataFrame, items: Sequence[Any], classes: Sequence[Any]) -> Votes:
    """A row with no label is no vote, and one with no annotator is unsigned."""
    rows = _rows(table)
    annotator, names = pd.factorize(_texts(rows["annotator"]).replace("", None))
    return Votes(
        _positions(rows["graph"], items, "the votes", "graph"),
        torch.tensor(annotator),
        _positions(rows["label"], classes, "the votes", "class"),
        list(names),
    )


def classes_in(table: pd.DataFrame) -> list[Any]:
    """The labels that were voted for, sorted."""
    return _sorted(_rows(table)["label"])


def _rows(table: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise UserError(f"Votes are a pandas DataFrame, not a {type(table).__name__}.")
    rows = pd.DataFrame({"annotator": None}, index=table.index)
    for role, names in _ROLES.items():
        if found := [name for name in names if name in table]:
            rows[role] = table[found[0]].to_numpy(object)
        elif role != "annotator":
            raise UserError(f"The votes have no column `{role}`, only {list(table.columns)}.")
    rows = rows.explode("label")
    rows = rows[rows["label"].notna() & (rows["label"] != "")]
    if rows.empty:
        raise UserError("The table has no votes.")
    return rows


def _texts(values: pd.Series) -> pd.Series:
    """Pandas makes floats of whole numbers in a column with gaps, so 1.0 reads as 1."""
    codes, distinct = pd.factorize(values)
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in distinct)
    return pd.Series(np.array([*(str(v).strip() for v in whole), ""], dtype=object)[codes])


def _sorted(values: pd.Series) -> list[Any]:
    distinct = values.dropna().drop_duplicates()
    distinct = distinct[~_texts(distinct).duplicated().to_numpy()].tolist()
    return sorted(distinct, key=lambda value: (isinstance(value, str), value))


def _positions(values: pd.Series, known: Sequence[Any], where: str, kind: str) -> Tensor:
    names = pd.Index(_texts(pd.Series(list(known), dtype=object)))
    if names.has_duplicates:
        raise UserError(f"The {kind} {names[names.duplicated()][0]!r} is listed twice.")
    positions = names.get_indexer(_texts(values))
    if (positions < 0).any():
        row = int(positions.argmin())
        choices = ", ".join(names[:10]) + ", ..." * (len(names) > 10)
        raise UserError(
            f"Row {values.index[row]} of {where} names the {kind} {values.iloc[row]!r}, "
            f"which is not one of {choices}."
        )
    return torch.tensor(positions)


def _log_prior(probabilities: Any, classes: Sequence[Any]) -> tuple[list[Any], Tensor]:
    values = np.asarray(probabilities, dtype=float)
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise UserError(f"probabilities needs a column for each of {list(classes)}.")
    items = list(range(len(values)))
    if isinstance(probabilities, pd.DataFrame):
        columns = _positions(pd.Series(list(classes)), list(probabilities), "classes", "class")
        items, values = list(probabilities.index), values[:, columns.numpy()]
    valid = (values >= 0).all(1) & np.isclose(values.sum(1), 1, atol=0.05)
    if not valid.all():
        item = items[int(valid.argmin())]
        raise UserError(f"The probabilities of {item!r} must not be negative, and sum to 1.")
    return items, torch.tensor(values).log()
