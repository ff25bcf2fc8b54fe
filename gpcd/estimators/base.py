"""What the two classifiers share: their classes, new labels, and being stored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted
from torch import Tensor, nn

from gpcd.data.duplicates import linked
from gpcd.data.frames import keyed, labels_in, read_labels, text_of
from gpcd.ensemble.items import Items
from gpcd.errors import UserError
from gpcd.estimators.presets import plain
from gpcd.experiments.resolution import NOUNS, round_of
from gpcd.labels.annotations import Annotations
from gpcd.labels.votes import Votes, by_value
from gpcd.members.committee import NODE_MEMBERS, Own, checked_committee, named, with_templates
from gpcd.nn.given import described, restored
from gpcd.reporting.pages.notebook import Report
from gpcd.review import label_issues
from gpcd.settings.checks import defaults_of
from gpcd.system.spelling import looks_missing, spelling_key
from gpcd.system.storage import write_tensors

State = dict[str, Any]
Answers: TypeAlias = "Mapping[int, Any] | pd.DataFrame | None"


class Classifier(ClassifierMixin, BaseEstimator):
    """An estimator round a stored model that has an `ensemble`.

    `_about` holds the plain values that are stored beside the model: `classes` in the order of the
    model's columns, whether outputs are `sorted` by class, and what each subclass adds.
    """

    model_: Any
    _about: State
    _unit: ClassVar[str]
    random_state: int | np.random.RandomState | None
    device: str | torch.device
    ordinal: bool
    classes: Any
    dataset_settings: Mapping[str, Any] | None

    def update(self, *, votes: pd.DataFrame | None = None, reviewed: Answers = None) -> Self:
        """Add labels to the items that were fitted on, and refit the label model alone.

        This changes the resolved labels, also of the items without an answer. It trains nothing, so
        it changes no prediction.

        Args:
            votes: Further votes, as for `fit`. An annotator's repeated vote counts once.
            reviewed: An expert's final answers, by the item's position. They replace earlier ones.
        """
        check_is_fitted(self, "model_")
        ensemble, classes = self.model_.ensemble, self._about["classes"]
        known = ensemble.updatable.annotations
        item = self._about.get("item_of_row", torch.arange(len(known.answers)))
        if votes is not None or len({} if reviewed is None else reviewed):
            settings = {**(self.dataset_settings or {}), "ordinal": False}
            more = read_labels(range(len(item)), votes, reviewed, classes, settings)[1]
            more = more.merged(item, len(known.answers))
            known = known.extended(
                None if votes is None else more.votes,
                more.answers,
                settings.get("repeated_votes") == "last",
            )
        return self._set_model(replace(self.model_, ensemble=ensemble.update(known)), self._about)

    @property
    def label_issues_(self) -> pd.DataFrame:
        """Like `label_issues.csv`, with positions for ids: the given labels, most suspect first."""
        items, classes = self._items, self._about["classes"]
        return label_issues(items.annotations, items.resolved, self._rows, classes, self._unit)

    @property
    def review_queue_(self) -> NDArray[np.int64]:
        """The positions of the voted items without an answer, the most useful to answer first."""
        if "queue" in self._about:  # which an older model stores in place of its answers
            return self._about["queue"].numpy()
        voted, queue = self._items.annotations.voted, self.model_.ensemble.queue()
        return self._rows[queue[voted[queue]]].numpy()

    def review(self, descriptions: Sequence[str] | None = None) -> Report:
        """The fitted items' round: its `queue`, `status`, `annotators` and `figures`, and its page.

        A notebook shows the page, and `save` writes it. Ids are positions.

        Args:
            descriptions: For each row given to `fit`, a text to show the expert.
        """
        rows, about = self._rows.tolist(), self._about
        told = None if descriptions is None else np.asarray(descriptions, str)[rows].tolist()
        noun = NOUNS.get(getattr(self.model_, "reader", {}).get("kind", ""))
        names = list(map(text_of, about["classes"]))
        state = round_of(
            self.model_.ensemble,
            list(map(str, rows)),
            names,
            unit=self._unit,
            noun=noun,
            descriptions=told,
        )
        return Report(state, about.get("audit", {}).get("warnings", []))

    @property
    def _items(self) -> Items:
        check_is_fitted(self, "model_")
        if (items := self.model_.ensemble.items) is None:
            raise AttributeError("This model has not kept the items that it was fitted on.")
        return items

    @property
    def _rows(self) -> Tensor:
        """Each fitted item's position in the user's data: its first, if it had several rows."""
        if (item := self._about.get("item_of_row")) is None:
            return self._items.keys if self._unit == "node" else torch.arange(len(self._items.keys))
        return torch.from_numpy(np.unique(item, return_index=True)[1])

    def save(self, path: str | Path) -> None:
        """Write one file of tensors and plain values, which `load` reads.

        Args:
            path: The file to write.
        """
        check_is_fitted(self, "model_")
        write_tensors(Path(path).expanduser(), self._state())

    def __getstate__(self) -> State:
        """A pickle holds what `save` writes, so it opens in later releases too."""
        fitted = {"fitted": self._state()} if hasattr(self, "model_") else {}
        return {"parameters": self.get_params(deep=False), **fitted}

    def __setstate__(self, state: State) -> None:
        self.__dict__.update(defaults_of(type(self)) | state["parameters"])
        if "fitted" in state:
            self._restore(state["fitted"], Own(self._described()[1], trusted=True))

    def _described(self) -> tuple[State, list[nn.Module]]:
        """The parameters with a group for each module that the user has built; those modules."""
        parameters, modules = self.get_params(deep=False), list[nn.Module]()
        keys = [key for key in ("encoder", "readout", "committee") if key in parameters]
        return parameters | {key: described(parameters[key], modules) for key in keys}, modules

    def _state(self) -> State:
        settings = self._described()[0] | {"device": "auto"}
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        if not isinstance(committee := settings["committee"], str):
            settings["committee"] = list(named(checked_committee(committee, NODE_MEMBERS)))
        return {**self.model_.state(), "about": self._about | {"settings": plain(settings)}}

    def _restore(self, state: State, own: Own) -> Self:
        """Become fitted, from a `_state` of this or an earlier release."""
        raise NotImplementedError

    def _with_settings(self, settings: State, own: Own) -> Self:
        """Take the stored `settings`, with the user's own objects in their places."""
        settings = {key: restored(value, own.modules) for key, value in settings.items()}
        committee = with_templates(settings.get("committee", "auto"), self.model_.ensemble.members)
        return self.set_params(**settings | {"committee": committee, "device": self.device})

    def _set_model(self, model: Any, about: State) -> Self:
        self.model_, self._about = model, about
        self.classes_ = np.asarray(about["classes"])[self._order]
        return self

    @property
    def _order(self) -> Any:
        """The model's columns, sorted by class as scikit-learn's scorers assume."""
        return (
            np.argsort(self._about["classes"]) if self._about.get("sorted", True) else slice(None)
        )

    def _given_labels(
        self, items: Any, count: int, y: Any, votes: Any, classes: list[Any] | None
    ) -> tuple[Annotations, list[Any]]:
        """The labels of `count` rows, from `votes` or else from `y`."""
        settings = {**(self.dataset_settings or {}), "ordinal": self.ordinal}
        if votes is None:
            return labels_in(y, count, classes, settings)
        ids, votes = _ids_of(items, count, votes, settings)
        return read_labels(ids, votes, None, classes, settings)[1:]

    def _as_ratings(self, labels: Annotations, classes: list[Any]) -> Annotations:
        """With `ordinal`. Unless the user has listed them, `classes` must then be numbers."""
        if not self.ordinal:
            return labels
        if self.classes is None and by_value(classes, "`classes`") != classes:
            raise UserError(f"The classes {classes} are out of order. List them in `classes`.")
        votes = labels.votes or Votes.unsigned(labels.candidates)
        return replace(labels, votes=replace(votes, ordinal=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _likeliest(self, probabilities: NDArray[np.float32]) -> NDArray[Any]:
        return self.classes_[probabilities.argmax(1)]

    def _seed(self) -> int:
        if isinstance(self.random_state, np.random.RandomState):
            return int(self.random_state.randint(2**31))
        return int(torch.randint(2**31, ())) if self.random_state is None else self.random_state


def _ids_of(items: Any, count: int, votes: Any, settings: State) -> tuple[Sequence[Any], Any]:
    """The ids by which `votes` name the rows, and the votes on those rows.

    They are positions, or a data frame's index. Only an index survives cross-validation, which
    gives a part of the rows all of the votes.
    """
    if not isinstance(votes, pd.DataFrame):
        return range(count), votes
    table = keyed(votes, range(count), settings)
    named = table[settings.get("columns", {}).get("graph", "graph")].map(text_of)
    positions = named.isin(list(map(str, range(count))))
    if len(table.T) > len(votes.T) or not isinstance(items, pd.DataFrame | pd.Series):
        if not positions.all() and named.str.isdigit().all():
            raise UserError(
                f"The votes name the position {named[~positions].iloc[0]}, but there are {count} "
                "items. To cross-validate, give the votes a row for each item, as "
                "votes.pivot(index='graph', columns='annotator', values='label') does."
            )
        return range(count), table
    index = list(map(text_of, items.index))
    if positions.all() and not named.isin(index).any():
        return range(count), table
    if positions.all() and any(index[int(name)] != name for name in named.unique()):
        raise UserError(
            "The votes may name the rows by position or by the table's index, and the two differ. "
            "For positions, call reset_index(drop=True). For the index, make it text in both."
        )
    return index, table[named.isin(index) | (not named.isin(index).any())]


def group_numbers(groups: Any, item_of_row: Tensor, own: Tensor | None = None) -> Tensor | None:
    """A number for each item, from the user's `groups` by row, joined with the data's `own`."""
    if groups is None:
        return own
    names = np.asarray(plain(groups), object)
    if names.shape != item_of_row.shape:
        raise UserError(
            f"groups has shape {names.shape}. Give one for each of {len(item_of_row)} items."
        )
    texts = pd.Series(names).map(text_of)  # a row without a group is a group of its own
    texts = texts[(texts != "") & ~texts.map(looks_missing).astype(bool)].map(spelling_key)
    count = int(item_of_row.max()) + 1
    rows = linked(len(names), texts.index.to_numpy(), pd.factorize(texts)[0])
    if own is None:
        return linked(count, item_of_row.numpy(), rows.numpy())
    items, ties = torch.cat([item_of_row, torch.arange(count)]), torch.cat([rows, -1 - own])
    return linked(count, items.numpy(), ties.numpy())


def check_classes(classes: list[Any]) -> None:
    if len(set(classes)) < max(2, len(classes)):
        raise UserError(f"There must be two or more classes, all different; got {classes}.")
