"""Votes, true labels and splits from a user's tables."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.files.names import plain_name
from gpcd.data.files.tables import Table, column_name
from gpcd.data.reading.categories import natural_order, some
from gpcd.data.reading.limits import check_classes
from gpcd.errors import UserError

VOTE_COLUMNS = ("label", "candidates", "annotator")
_NOT_ANNOTATORS = ("graph", "truth", "split", "comment", "comments", "note", "notes")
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
        votes: How often each (item, class) was named; None until a table of votes is read.
    """

    ids: list[str]
    key: str = "graph"
    classes: Sequence[str] | None = None
    votes: Counter[tuple[int, str]] | None = None
    truth: dict[int, str] = field(default_factory=dict)
    splits: dict[int, int] = field(default_factory=dict)
    _first_use: dict[str, tuple[Table, int]] = field(default_factory=dict)
    _annotators: list[str] = field(default_factory=list)

    def add_votes(self, table: Table) -> None:
        """One row a vote, a `candidates` column, or a column an annotator."""
        items, self.votes, seen = self._items(table), Counter(), Counter[tuple[int, str, int]]()
        annotators = table.columns["annotator"].tolist() if "annotator" in table else None
        for column in self._vote_columns(table):
            codes, cells = table.coded(column, blanks=True)
            sets = [[name for part in c.split("|") if (name := plain_name(part))] for c in cells]
            for row in np.flatnonzero(codes >= 0).tolist():
                if annotators and annotators[row]:
                    seen[vote := (items[row], annotators[row], codes[row])] += 1
                    if seen[vote] > 1:
                        continue
                for name in sets[codes[row]]:
                    self.votes[items[row], self._use(name, table, row)] += 1
        if repeated := seen.total() - len(seen):
            table.note(f"{repeated:,} row(s) repeat an annotator's own vote, and count once.")
        self.add_extras(table)

    def add_extras(self, table: Table) -> None:
        """The `truth` and `split` columns of a table that is mainly about something else."""
        if "truth" in table:
            self.add_truth(table, "truth")
        if "split" in table:
            self.add_splits(table)

    def _vote_columns(self, table: Table) -> list[str]:
        columns = [name for name in ("label", "candidates") if name in table]
        if len(columns) == 2:
            raise UserError(
                f"{table.file} has both a label and a candidates column. If label holds the true "
                "classes, rename it to truth; if not, delete one."
            )
        if not columns:
            columns = [name for name in table.columns if name not in _NOT_ANNOTATORS]
            if not columns or "annotator" in table:
                raise UserError(
                    f"{table.file} needs a label column, a candidates column, or a column for "
                    f"each annotator. It has {some(list(table.columns))}."
                )
            table.note(f"each of these columns is read as an annotator: {some(columns, 12)}.")
            self._annotators = columns
        table.note_unused(*columns, "graph", "annotator", "truth", "split")
        return columns

    def add_truth(self, table: Table, column: str = "label") -> None:
        coded = table.coded(column, blanks=True)
        for item, row in self._one_each(table, column, coded.codes).items():
            if "|" in (name := coded.at(row)):
                table.fail(row, f"{name!r} names several classes. A true label is one class.")
            if self.truth.setdefault(item, self._use(name, table, row)) != name:
                fault = f"another file gives this graph the true label {self.truth[item]!r}."
                table.fail(row, f"{fault} Keep one.")

    def add_splits(self, table: Table) -> None:
        coded = table.coded("split", blanks=True)
        parts = np.array([*(_SPLITS.get(v.casefold(), -2) for v in coded.values), -1])[coded.codes]
        if (parts == -2).any():
            row = int((parts == -2).argmax())
            table.fail(row, f"{coded.at(row)!r} is no split. Write train, val or test.")
        for item, row in self._one_each(table, "split", parts).items():
            if self.splits.setdefault(item, int(parts[row])) != parts[row]:
                table.fail(row, "another file puts this graph in another split. Keep one.")

    def _items(self, table: Table) -> list[int]:
        coded = table.coded(self.key)
        items = coded.within(self.ids)
        if (items < 0).any():
            row = int((items < 0).argmax())
            table.fail(row, _unknown_item(self.key, coded.at(row), self.ids))
        return items.tolist()

    def _one_each(self, table: Table, column: str, codes: NDArray[Any]) -> dict[int, int]:
        """The first filled row of each item. Its other rows must agree."""
        items, first = self._items(table), dict[int, int]()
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
        """The `class_names`, `y`, `candidates` and `splits` of a data set."""
        names, position = self._class_positions()
        if len(names) < 2:
            raise UserError(f"{where} has the classes {names}, but at least two are needed.")
        check_classes(len(names), len(self.ids), where)
        candidates = None
        if self.votes is not None:
            candidates = np.zeros((len(self.ids), len(names)), np.float32)
            for (item, name), count in self.votes.items():
                candidates[item, position[name]] += count
        return {
            "class_names": names,
            "y": self._column({item: position[name] for item, name in self.truth.items()}),
            "candidates": None if candidates is None else torch.from_numpy(candidates),
            "splits": self._column(self.splits) if self.splits else None,
        }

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
            if unlisted[0] not in self._first_use:
                raise UserError(f"The class {fault}")
            table, row = self._first_use[unlisted[0]]
            table.fail(row, fault)
        names = listed or natural_order(used - set(same))
        position = {name: index for index, name in enumerate(names)}
        return names, position | {name: position[other] for name, other in same.items()}

    def _refuse_ambiguity(self, used: set[str]) -> None:
        """Stop at names that look like sets of classes, or at a column a class."""
        parts = {name: {p.strip("[]{}()'\" ") for p in re.split("[,;]", name)} for name in used}
        uses = Counter(part for pieces in parts.values() for part in pieces)
        for name, (table, row) in self._first_use.items():
            if len(parts[name]) > 1 and all(uses[part] > 1 for part in parts[name]):
                table.fail(
                    row,
                    f"{name!r} looks like several classes. Separate classes with |, or, if it is "
                    "one class, list all classes in dataset.classes.",
                )
        if headers := [name for name in used if column_name(name) in self._annotators]:
            voted = {name for _, name in self.votes or ()}
            if voted.isdisjoint(headers):
                raise UserError(
                    f"The labels have a column for the class {min(headers)!r}, but columns stand "
                    "for annotators. Use a candidates column, with a|b in a cell."
                )


def _unknown_item(key: str, name: str, ids: Sequence[str]) -> str:
    def loose(text: str) -> str:
        return text.casefold().removesuffix(".0").lstrip("0")

    fault = f"there is no {key} {name!r}."
    if close := [other for other in ids if loose(other) == loose(name)]:
        return f"{fault} Ids are compared as text; did you mean {close[0]!r}?"
    return f"{fault} Correct the id, or add that {key} (known: {some(ids, 3)})."
