"""Votes, true labels, reviews, splits and groups from a user's tables."""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.duplicates import linked
from gpcd.data.files.cells import class_sets
from gpcd.data.files.classes import find_classes, off_list
from gpcd.data.files.exports import unpacked, valid_rows
from gpcd.data.files.layouts import Answer, read_answers
from gpcd.data.files.missing import are_floats, as_whole, without_missing
from gpcd.data.files.names import TEXT
from gpcd.data.files.options import Options
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, positions, some
from gpcd.data.reading.folders import Frame
from gpcd.errors import UserError
from gpcd.labels.annotator_names import annotator_names
from gpcd.labels.votes import Votes, bad_rank, by_value
from gpcd.system.limits import check_classes, check_not_ids, check_votes
from gpcd.system.spelling import looks_missing, matcher, spelling_key

_OF_OUR_SHEETS = (
    *("description", "votes", "likeliest", "confidence", "runner_up", "runner_up_confidence"),
    *("gain", "candidates", "predicted", "text", "smiles"),
)
_SPLITS = {
    **dict.fromkeys(("train", "training"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "dev"), VAL),
    **dict.fromkeys(("test", "testing"), TEST),
}


@dataclass
class LabelReader:
    """What the tables say of the items with these `ids`, gathered table by table.

    Attributes:
        key: The column that holds an item's id.
        votes: How often each (item, annotator, classes, rank) occurs; None until votes are read.
        groups: Pairs of an item and a group that it belongs to.
        order: Sorts the classes, unless they are listed.
    """

    ids: list[str]
    key: str = "graph"
    options: Options = field(default_factory=Options)
    votes: Counter[tuple[int, str, tuple[str, ...], int]] | None = None
    truth: dict[int, str] = field(default_factory=dict)
    splits: dict[int, int] = field(default_factory=dict)
    groups: set[tuple[int, str]] = field(default_factory=set)
    order: Callable[[list[str]], list[str]] = list
    _voted: Table | None = None
    _reviews: dict[int, tuple[str, Table, int]] = field(default_factory=dict)
    _first_use: dict[str, tuple[Table, int]] = field(default_factory=dict)

    def add_votes(self, table: Table) -> None:
        """A table in any of the layouts. True labels help to tell them apart, so add them first."""
        self.add_extras(table)
        table = unpacked(table)
        items, self.votes, self._voted = self.items(table), Counter(), table
        known = {*(self.options.classes or ()), *self.truth.values()}
        ranks, answers = _ranks(table, items), list(read_answers(table, self.key, known))
        self._reject_unlisted(table, answers)
        if self.options.repeated_votes == "last":
            latest = {(items[a.row], a.annotator or a.row, ranks[a.row]): a for a in answers}
            if replaced := len(answers) - len(latest):
                table.note(f"{replaced:,} vote(s) are replaced by their annotator's later one.")
            answers = list(latest.values())
        for row, annotator, names in answers:
            self.votes[items[row], annotator, names, ranks[row]] += 1
            for name in names:
                self._use(name, table, row)

    def _reject_unlisted(self, table: Table, answers: list[Answer]) -> None:
        if odd := off_list({name for answer in answers for name in answer.classes}, self.options):
            rows = {row: name for row, _, names in answers for name in names if name in odd}
            table.reject(
                np.isin(np.arange(len(table)), list(rows)),
                lambda row: f"{rows[row]!r} is not in dataset.classes.",
                "Correct it, or add it there.",
                whole=False,
            )

    def add_extras(self, table: Table) -> None:
        """The `truth`, `split` and `group` columns of a table that is mainly about other things."""
        if "truth" in table:
            self.add_truth(table, "truth")
        if "split" in table:
            self.add_splits(table)
        if "group" in table:
            codes, names = without_missing(table, "group", kept=()).coded("group", blanks=True)
            keys, rows = list(map(spelling_key, names)), zip(self.items(table), codes, strict=True)
            self.groups |= {(item, keys[code]) for item, code in rows if code >= 0}

    def add_truth(self, table: Table, column: str = "label") -> None:
        for item, (name, _, row) in self._one_class_each(table, column, "true label").items():
            earlier = self.truth.setdefault(item, self._use(name, table, row))
            if self._identity(earlier) != self._identity(name):
                fault = f"another file gives this {self.key} the true label {earlier!r}."
                table.fail(row, f"{fault} Keep one.")

    def add_reviews(self, table: Table) -> None:
        """Answers come in the layouts of votes. Our own sheets' other columns play no part."""
        table = unpacked(table.without(_OF_OUR_SHEETS))
        if "label" in table and "annotation_id" not in table:
            table, valid = valid_rows(table)
            cells = np.where(valid, table.columns["label"], "")
        else:
            blank = "label" in table and not (table.columns["label"] != "").any()
            table, cells = table.without(["label"] * blank), np.full(len(table), "", TEXT)
            answers = list(read_answers(table, self.key, self.options.classes or ()))
            for row, _, names in answers:
                cells[row] = "|".join(dict.fromkeys([*filter(None, cells[row].split("|")), *names]))
        table = replace(table, columns=table.columns | {"label": cells})
        self._reviews = self._one_class_each(table, "label", "review")

    def _identity(self, name: str) -> str:
        """Equal for the spellings of one class."""
        return name if name in (self.options.classes or ()) else spelling_key(name)

    def _one_class_each(
        self, table: Table, column: str, what: str
    ) -> dict[int, tuple[str, Table, int]]:
        coded = without_missing(table, column).coded(column, blanks=True)
        bracketed = [cell for cell in coded.values if cell[0] in "[{"]
        sets = class_sets(table, bracketed, self.options.classes or ())
        coded = coded._replace(values=["|".join(sets.get(c, [c])) or "-" for c in coded.values])
        same = list(map(self._identity, coded.values))
        rows = self._one_each(table, column, coded._replace(values=same).within(same))
        for row in rows.values():
            if "|" in (name := coded.at(row)):
                table.fail(row, f"{name!r} names several classes. A {what} is one class.")
        return {item: (coded.at(row), table, row) for item, row in rows.items()}

    def add_splits(self, table: Table) -> None:
        coded = without_missing(table, "split", kept=()).coded("split", blanks=True)
        known = (_SPLITS.get(v.casefold(), -1 if looks_missing(v) else -2) for v in coded.values)
        parts = np.array([*known, -1])[coded.codes]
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
        if (items < 0).all() and are_floats(np.array(self.ids, TEXT)):
            items = table.coded(self.key).within([name.removesuffix(".0") for name in self.ids])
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
        options, counts = self.options, Counter(self.truth.values())
        for (_, _, named, _), count in (self.votes or {}).items():
            for name in named:
                counts[name] += count
        if options.classes is None:  # in Python, an answer may bring a class that no vote has
            counts.update(
                n for n, table, _ in self._reviews.values() if isinstance(table.file, Frame)
            )
        names, same = find_classes(counts, self._first_use, options.classes)
        if len(names) < 2:
            raise UserError(
                f"{where} has {len(names)} class(es), {names}, but at least two are needed."
            )
        names = names if options.classes else self.order(names)
        check_classes(len(names), len(self.ids), where)
        if options.ordinal and options.classes is None:
            names = by_value(names, "dataset.classes")
        if options.classes is None:
            labelled = {item for item, *_ in self.votes or ()} | self.truth.keys()
            check_not_ids(names, len(labelled), where, "dataset.classes")
        number = {name: index for index, name in enumerate(names)}
        position = {name: number[own] for name, own in same.items()}
        votes = None if self.votes is None else self._all_votes(position)
        if votes is not None:
            check_votes(len(votes.item), len(votes.annotators), len(names), where)
        reviewed = self._answers(number)
        return {
            "class_names": names,
            "y": self._column({i: position.get(name, UNKNOWN) for i, name in self.truth.items()}),
            "candidates": votes and votes.counts(len(self.ids), len(names)),
            "votes": votes if votes and votes.beyond_counts else None,
            "reviewed": self._column(reviewed) if reviewed else None,
            "splits": self._column(self.splits) if self.splits else None,
            "groups": self._group_numbers() if self.groups else None,
        }

    def _answers(self, number: Mapping[str, int]) -> dict[int, int]:
        find, answers = matcher(number), {}
        for item, (name, table, row) in self._reviews.items():
            if (found := find(name)) is not None:
                answers[item] = number[found]
            elif not looks_missing(name):
                fault = f"{name!r} is none of the classes ({some(list(number), 12)})."
                table.fail(row, f"{fault} Correct it, or list all classes in dataset.classes.")
        return answers

    def _all_votes(self, position: Mapping[str, int]) -> Votes:
        """Sorted, so that the order of the rows does not matter."""
        assert self.votes is not None and self._voted is not None
        who = annotator_names((item, name) for item, name, *_ in self.votes)
        answers = Counter[tuple[int, str, tuple[int, ...], int]]()
        for (item, name, named, rank), count in self.votes.items():
            if classes := tuple(position[one] for one in named if one in position):
                answers[item, who[name], classes, rank] += count
        if "annotator" in self._voted:
            once = Counter({answer: 1 if answer[1] else n for answer, n in answers.items()})
            if repeated := answers.total() - once.total():
                self._voted.note(f"{repeated:,} row(s) repeat an annotator's vote, and count once.")
            answers = once
        merged = any(own and own != name for name, own in who.items())
        annotators = natural_order((name for _, name, *_ in answers if name), ignore_case=merged)
        number = {"": -1} | {name: index for index, name in enumerate(annotators)}
        rows = [(i, number[a], c, r, n) for (i, a, named, r), n in answers.items() for c in named]
        table = torch.tensor(sorted(rows), dtype=torch.long).view(-1, 5)
        item, annotator, label, rank = table[:, :4].repeat_interleave(table[:, 4], 0).T.contiguous()
        ranked = rank if (rank > 1).any() else None
        return Votes(item, annotator, label, annotators, ranked, self.options.ordinal)

    def _group_numbers(self) -> torch.Tensor:
        """An item in two groups joins them, and one without a group is a group of its own."""
        items, names = zip(*self.groups, strict=True)
        return linked(len(self.ids), np.array(items), positions(names, names))

    def _column(self, values: Mapping[int, int]) -> torch.Tensor:
        return torch.tensor([values.get(item, UNKNOWN) for item in range(len(self.ids))])


def _ranks(table: Table, items: list[int]) -> list[int]:
    """Each row's place in its annotator's list. A row without one is a first choice."""
    if "rank" not in table or len(set(items)) == len(items):  # then there are no lists
        return [1] * len(table)
    codes, cells = without_missing(table, "rank", kept=()).coded("rank", blanks=True)
    ranks = np.array([*map(_rank, cells), 1])[codes]
    other = f"If the column means something else, add {table.options.adding('ignore', 'rank')}."
    if not ranks.all():
        row = int(ranks.argmin())
        table.fail(row, f"{bad_rank(cells[codes[row]])} {other}")
    if 2 * len(set(np.array(items)[ranks == 1])) < len(set(items)):
        raise UserError(f"{table.file}: most items have no vote of rank 1. {other}")
    return ranks.tolist()


def _rank(cell: str) -> int:
    """0 for a cell that is no rank."""
    with suppress(ValueError):
        if (value := float(cell.replace(",", "."))).is_integer() and 1 <= value < 2**31:
            return int(value)
    return 0


def _loosely(name: str) -> str:
    return name.casefold().removesuffix(".0").lstrip("0")
