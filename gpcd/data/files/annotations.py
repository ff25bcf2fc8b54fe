"""Votes, true labels, reviews, splits and groups from a user's tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.files.layouts import read_answers
from gpcd.data.files.missing import LOOKS_MISSING, are_floats, as_whole, without_missing
from gpcd.data.files.names import plain_name
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, positions, similar_names, some
from gpcd.data.reading.limits import check_classes
from gpcd.errors import UserError
from gpcd.noise_model.votes import Votes

_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}


@dataclass
class Annotations:
    """What the tables say of the items with these `ids`, gathered table by table.

    Attributes:
        key: The column that holds an item's id.
        classes: The classes, if the user has listed them.
        votes: How often each (item, annotator, class) occurs; None until votes are read.
    """

    ids: list[str]
    key: str = "graph"
    classes: Sequence[str] | None = None
    votes: Counter[tuple[int, str, str]] | None = None
    truth: dict[int, str] = field(default_factory=dict)
    splits: dict[int, int] = field(default_factory=dict)
    groups: dict[int, str] = field(default_factory=dict)
    _reviews: dict[int, tuple[str, Table, int]] = field(default_factory=dict)
    _first_use: dict[str, tuple[Table, int]] = field(default_factory=dict)

    def add_votes(self, table: Table) -> None:
        """A table in any of the layouts. True labels help to tell them apart, so add them first."""
        self.add_extras(table)
        items, self.votes, seen = self.items(table), Counter(), Counter[Any]()
        known = {*(self.classes or ()), *self.truth.values()}
        for row, annotator, names in read_answers(table, self.key, known):
            if "annotator" in table and annotator:
                seen[answer := (items[row], annotator, names)] += 1
                if seen[answer] > 1:
                    continue
            for name in names:
                self.votes[items[row], annotator, self._use(name, table, row)] += 1
        if repeated := seen.total() - len(seen):
            table.note(f"{repeated:,} row(s) repeat an annotator's own vote, and count once.")
        for group in similar_names(sorted({annotator for _, annotator, _ in self.votes})):
            table.note(f"the annotators {some(group)} are spelt almost alike, but count apart.")

    def add_extras(self, table: Table) -> None:
        """The `truth`, `split` and `group` columns of a table that is mainly about other things."""
        if "truth" in table:
            self.add_truth(table, "truth")
        if "split" in table:
            self.add_splits(table)
        if "group" in table:
            coded = without_missing(table, "group").coded("group", blanks=True)
            for item, row in zip(self.items(table), range(len(table)), strict=True):
                self.groups[item] = max(self.groups.get(item, ""), coded.at(row))

    def add_truth(self, table: Table, column: str = "label") -> None:
        for item, (name, _, row) in self._one_class_each(table, column, "true label").items():
            if self.truth.setdefault(item, self._use(name, table, row)) != name:
                fault = f"another file gives this {self.key} the true label {self.truth[item]!r}."
                table.fail(row, f"{fault} Keep one.")

    def add_reviews(self, table: Table) -> None:
        self._reviews = self._one_class_each(table, "label", "review")

    def _one_class_each(
        self, table: Table, column: str, what: str
    ) -> dict[int, tuple[str, Table, int]]:
        coded = without_missing(table, column).coded(column, blanks=True)
        rows = self._one_each(table, column, coded.codes)
        for row in rows.values():
            if "|" in (name := coded.at(row)):
                table.fail(row, f"{name!r} names several classes. A {what} is one class.")
        return {item: (coded.at(row), table, row) for item, row in rows.items()}

    def add_splits(self, table: Table) -> None:
        coded = without_missing(table, "split").coded("split", blanks=True)
        parts = np.array([*(_SPLITS.get(v.casefold(), -2) for v in coded.values), -1])[coded.codes]
        if (parts == -2).any():
            row = int((parts == -2).argmax())
            table.fail(row, f"{coded.at(row)!r} is no split. Write train, val or test.")
        for item, row in self._one_each(table, "split", parts).items():
            if self.splits.setdefault(item, int(parts[row])) != parts[row]:
                table.fail(row, f"another file puts this {self.key} in another split. Keep one.")

    def items(self, table: Table) -> list[int]:
        """The item that each row speaks of."""
        items = table.coded(self.key).within(self.ids)
        if (items < 0).all() and are_floats(table.columns[self.key]):
            items = (table := as_whole(table, self.key)).coded(self.key).within(self.ids)
        if (items < 0).any():
            coded, close = table.coded(self.key), {_loosely(name): name for name in self.ids}

            def reason(row: int) -> str:
                other = close.get(_loosely(name := coded.at(row)))
                hint = f" Ids are compared as text; did you mean {other!r}?" if other else ""
                return f"there is no {self.key} {name!r}.{hint}"

            remedy = f"Correct the id, or add that {self.key} (known: {some(self.ids, 3)})."
            table.reject(items < 0, reason, remedy, whole=False)
        return items.tolist()

    def _one_each(self, table: Table, column: str, codes: NDArray[Any]) -> dict[int, int]:
        """The first filled row of each item. Its other rows must agree."""
        items, first = self.items(table), dict[int, int]()
        if (codes < 0).all():
            table.note(f"no row has a {column}.")
        for row in np.flatnonzero(codes >= 0).tolist():
            if codes[row] != codes[earlier := first.setdefault(items[row], row)]:
                table.fail(
                    row,
                    f"{self.key} {self.ids[items[row]]!r} has another {column} in row "
                    f"{table.numbers[earlier]}. Keep one.",
                )
        return first

    def _use(self, name: str, table: Table, row: int) -> str:
        if name not in self._first_use:
            self._first_use[name] = table, row
            check_classes(len(self._first_use), len(self.ids), table.file)
        return name

    def tensors(self, where: object) -> dict[str, Any]:
        """The fields of a data set that hold its classes, labels, splits and groups."""
        names, position = self._class_positions()
        if len(names) < 2:
            raise UserError(f"{where} has the classes {names}, but at least two are needed.")
        check_classes(len(names), len(self.ids), where)
        self._note_odd_classes(names)
        for name, table, row in self._reviews.values():
            if position.setdefault(name, position.get(name.removesuffix(".0"), -1)) < 0:
                fault = f"{name!r} is none of the classes ({some(names, 12)})."
                table.fail(row, f"{fault} Correct it, or list all classes in dataset.classes.")
        reviewed = {item: position[name] for item, (name, _, _) in self._reviews.items()}
        votes = None if self.votes is None else self._all_votes(position)
        return {
            "class_names": names,
            "y": self._column({item: position[name] for item, name in self.truth.items()}),
            "candidates": votes and votes.counts(len(self.ids), len(names)),
            "votes": votes if votes and votes.annotators else None,
            "reviewed": self._column(reviewed) if reviewed else None,
            "splits": self._column(self.splits) if self.splits else None,
            "groups": self._group_numbers() if any(self.groups.values()) else None,
        }

    def _all_votes(self, position: Mapping[str, int]) -> Votes:
        """Sorted, so that the order of the rows does not matter."""
        assert self.votes is not None
        annotators = natural_order(annotator for _, annotator, _ in self.votes if annotator)
        number = {"": -1} | {name: index for index, name in enumerate(annotators)}
        rows = sorted((i, number[a], position[c], n) for (i, a, c), n in self.votes.items())
        table = torch.tensor(rows, dtype=torch.long).view(-1, 4)
        item, annotator, label = table[:, :3].repeat_interleave(table[:, 3], 0).T.contiguous()
        return Votes(item, annotator, label, annotators)

    def _group_numbers(self) -> torch.Tensor:
        """An item without a group is a group of its own."""
        names = [self.groups.get(item, "") for item in range(len(self.ids))]
        numbers = positions(names, natural_order(filter(None, names)))
        alone = numbers < 0
        numbers[alone] = numbers.max() + 1 + np.arange(alone.sum())
        return torch.from_numpy(numbers)

    def _column(self, values: Mapping[int, int]) -> torch.Tensor:
        return torch.tensor([values.get(item, UNKNOWN) for item in range(len(self.ids))])

    def _class_positions(self) -> tuple[list[str], dict[str, int]]:
        """The classes, and the position of every name in use."""
        used = {*self._first_use, *self.truth.values()}
        listed = None if self.classes is None else [plain_name(name) for name in self.classes]
        if listed is not None and len(set(listed)) < len(listed):
            raise UserError("dataset.classes names a class twice. List each once.")
        known = used if listed is None else set(listed)
        # pandas writes 1 as 1.0 in the columns that have blanks.
        same = {
            name: name[:-2]
            for name in used - set(listed or ())
            if re.fullmatch(r"-?\d+\.0", name) and name[:-2] in known
        }
        for name in same.keys() & self._first_use.keys():
            self._first_use[name][0].note(f"class {name} is taken to be class {same[name]}.")
        if listed is None:
            self._refuse_ambiguity(used)
        elif unlisted := natural_order(used - known - set(same)):
            fault = f"{unlisted[0]!r} is not in dataset.classes. Correct it, or add it there."
            fault += " If it means no value, set dataset.missing." * bool(
                LOOKS_MISSING.fullmatch(unlisted[0])
            )
            if unlisted[0] not in self._first_use:
                raise UserError(f"The class {fault}")
            table, row = self._first_use[unlisted[0]]
            table.fail(row, fault)
        names = listed or natural_order(used - set(same))
        position = {name: index for index, name in enumerate(names)}
        return names, position | {name: position[other] for name, other in same.items()}

    def _refuse_ambiguity(self, used: set[str]) -> None:
        """Stop at names that look like sets of classes."""
        parts = {name: {p.strip("[]{}()'\" ") for p in re.split("[,;]", name)} for name in used}
        uses = Counter(part for pieces in parts.values() for part in pieces)
        for name, (table, row) in self._first_use.items():
            if len(parts[name]) > 1 and all(uses[part] > 1 for part in parts[name]):
                table.fail(
                    row,
                    f"{name!r} looks like several classes. Separate classes with |, or, if it is "
                    "one class, list all classes in dataset.classes.",
                )

    def _note_odd_classes(self, names: list[str]) -> None:
        """Classes that the user has not listed, and that look like missing values, sets or ids."""
        if self.classes is not None or not self._first_use:
            return
        for name, (table, _) in self._first_use.items():
            if LOOKS_MISSING.fullmatch(name):
                table.note(
                    f"{name!r} is read as a class, but looks like a missing value. If it is one, "
                    f"add {table.options.adding('missing', name)}; if not, set dataset.classes."
                )
            parts = re.split(r"\s*(?:[/+&# ]|\band\b|\bor\b)\s*", name)
            if len(parts := list(filter(None, parts))) > 1 and set(parts) <= self._first_use.keys():
                table.note(f"{name!r} is read as one class. If it is several classes, write a|b.")
        labelled = len({item for item, _, _ in self.votes or ()} | set(self.truth))
        if len(names) > max(10, labelled / 2):
            table.note(
                f"there are {len(names):,} classes for {labelled:,} {self.key}s ({some(names)}), "
                "which look like ids or measurements. Check dataset.columns.label."
            )


def _loosely(name: str) -> str:
    return name.casefold().removesuffix(".0").lstrip("0")
