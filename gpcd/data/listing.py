"""The rows of a user's input, so that outputs can stand beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from gpcd.data.reading.categories import some
from gpcd.errors import UserError
from gpcd.system.spreadsheet import write_csv

Keep = Sequence[str] | Literal["all"] | None


@dataclass(frozen=True)
class Listing:
    """R rows in the order of the input.

    Attributes:
        ids: Each row's id.
        items: `[R]`; the position of each row's graph or node, or -1 if it could not be built.
        columns: The input's other columns, by their titles.
        named: The titles of those that look like the user's own ids.
    """

    ids: list[str]
    items: Any
    columns: Mapping[str, Any] = field(default_factory=dict)
    named: Sequence[str] = ()

    @classmethod
    def of(cls, ids: Sequence[str]) -> Self:
        return cls(list(ids), np.arange(len(ids)))

    def distinct(self) -> Self:
        """With only the first row of each id."""
        rows = np.sort(np.unique(self.ids, return_index=True)[1])
        columns = {title: self.columns[title][rows] for title in self.named}
        return type(self)([self.ids[row] for row in rows], self.items[rows], columns, self.named)

    def write(
        self, path: Path, unit: str, header: Sequence[str], cells: Sequence[Any], keep: Keep = None
    ) -> None:
        """Write each row's id, the `cells` of its item, and the columns to `keep`.

        By default those are the `named` ones. One that is named like one of ours gets `_input`.
        """
        titles, blank = self.kept(keep), ("",) * len(header)
        ours = {name.casefold() for name in (unit, *header)}
        theirs = [title + "_input" * (title.casefold() in ours) for title in titles]
        rows: Any = zip(
            self.ids, self.items.tolist(), *(self.columns[t] for t in titles), strict=True
        )
        lines = (
            (name, *(cells[item] if item >= 0 else blank), *rest) for name, item, *rest in rows
        )
        write_csv(path, [unit, *header, *theirs], lines)

    def kept(self, keep: Keep) -> list[str]:
        if keep is None or keep == "all":
            return list(self.named if keep is None else self.columns)
        titles = {title.casefold(): title for title in self.columns}
        if unknown := [name for name in keep if name.casefold() not in titles]:
            raise UserError(
                f"keep names {unknown[0]!r}, but the input has no such column beside its ids. It "
                f"has {some(list(self.columns), 20) or 'none'}."
            )
        return [titles[name.casefold()] for name in keep]
