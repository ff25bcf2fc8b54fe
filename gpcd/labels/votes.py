"""Who voted for what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gpcd.errors import UserError
from gpcd.system.spelling import matcher


@dataclass(frozen=True)
class Votes:
    """V votes on items (graphs or nodes). An annotator may name several classes for an item.

    Attributes:
        item: `[V]`; the item's position.
        annotator: `[V]`; a position in `annotators`, or -1 for an unsigned vote.
        label: `[V]`; the class.
        annotators: Their names.
        rank: `[V]`; each vote's place in its annotator's list for the item, from 1, if it has one.
        ordinal: Whether the classes are ordered, like ratings.
    """

    item: Tensor
    annotator: Tensor
    label: Tensor
    annotators: list[str]
    rank: Tensor | None = None
    ordinal: bool = False

    @property
    def beyond_counts(self) -> bool:
        """Whether they say more than the number of votes for each class does."""
        return bool((self.annotator >= 0).any()) or self.rank is not None or self.ordinal

    @property
    def ranks(self) -> Tensor:
        return torch.ones_like(self.item) if self.rank is None else self.rank

    @classmethod
    def unsigned(cls, candidates: Tensor) -> Self:
        """The votes that `candidates` `[N, D]` count."""
        repeats = candidates[candidates > 0].ceil().long()
        item, label = candidates.nonzero().repeat_interleave(repeats, 0).T
        return cls(item, torch.full_like(item, -1), label, [])

    def joined(self, other: Self, revise: bool = False) -> Self:
        """Both tables' votes. Annotators go by name, and one's repeated vote counts once.

        To `revise`, an annotator's votes in `other` replace their own earlier ones on that item.
        """
        find = matcher(self.annotators)
        theirs = [find(name) or name for name in other.annotators]
        names = list(dict.fromkeys([*self.annotators, *theirs]))
        number = {name: index for index, name in enumerate(names)}
        annotator = torch.tensor([*map(number.get, theirs), -1])[other.annotator]
        parts = (
            (self.item, self.annotator, self.label, self.ranks),
            (other.item, annotator, other.label, other.ranks),
        )
        old, new = (torch.stack(part, 1) for part in parts)
        pairs = [rows[:, 0] * (len(names) + 1) + rows[:, 1] for rows in (old, new)]
        rows = torch.cat([old[~(torch.isin(*pairs) & (old[:, 1] >= 0) & revise)], new])
        rows = torch.cat([rows[rows[:, 1] >= 0].unique(dim=0), rows[rows[:, 1] < 0]])
        item, annotator, label, rank = rows.T.contiguous()
        ranked = self.rank is not None or other.rank is not None
        return type(self)(item, annotator, label, names, rank if ranked else None, self.ordinal)

    def counts(self, items: int, classes: int) -> Tensor:
        """Votes per class, `[items, classes]`."""
        cells = torch.bincount(self.item * classes + self.label, minlength=items * classes)
        return cells.view(items, classes).float()

    def among(self, chosen: Tensor) -> Self:
        """The votes on the `chosen` items, which keep their positions."""
        return self._kept(torch.isin(self.item, chosen))

    def select(self, chosen: Tensor, items: int) -> Self:
        """The votes on the `chosen` of all `items`, which then count from 0 in that order."""
        item = torch.full((items,), -1).index_put_((chosen,), torch.arange(len(chosen)))[self.item]
        return replace(self, item=item)._kept(item >= 0)

    def hashes(self) -> NDArray[np.uint64]:
        """`[V]`; equal for votes of one annotator for one label, in any table."""
        from pandas.util import hash_array

        names = hash_array(np.array([*self.annotators, ""], object))[self.annotator.numpy()]
        return hash_array(names + self.label.numpy().view("u8"))

    def signed(self, named: bool) -> Self:
        """Only the votes that name their annotator, or only those that do not."""
        return self._kept((self.annotator >= 0) == named)

    def first_choices(self) -> Self:
        return self._kept(self.ranks == 1)

    def _kept(self, rows: Tensor) -> Self:
        item, annotator, label = self.item[rows], self.annotator[rows], self.label[rows]
        rank = None if self.rank is None else self.rank[rows]
        return replace(self, item=item, annotator=annotator, label=label, rank=rank)


def bad_rank(cell: Any) -> str:
    return (
        f"the rank {cell!r} is no whole number from 1 on. An annotator's first choice has rank 1."
    )


def by_value(classes: Sequence[Any], option: str) -> list[Any]:
    """Ordered classes that the user has not listed in `option`. They must be numbers."""
    try:
        return sorted(classes, key=float)
    except ValueError:
        raise UserError(
            f"The order of the classes {list(classes)} is not known. List them in {option}, from "
            "the lowest to the highest."
        ) from None
