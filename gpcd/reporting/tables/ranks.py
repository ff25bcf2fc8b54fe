"""Mean ranks over a table's columns, with the tests of Demšar (2006)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.stats

from gpcd.errors import UserError
from gpcd.reporting.tables.cells import LEVEL


@dataclass(frozen=True)
class Ranking:
    """k rows ranked in each of N columns. Rank 1 is the best, and ties share their ranks.

    Attributes:
        means: Each row's mean rank, the best first.
        critical: Nemenyi's critical difference, q √(k (k + 1) / 12 N), where q is the
            studentised range for k groups. Mean ranks that are closer are tied.
        p: Friedman's test that all rows are alike, which needs three.
    """

    means: dict[str, float]
    columns: int
    critical: float
    p: float | None

    @classmethod
    def of(cls, scores: Mapping[str, Sequence[float]]) -> Self:
        """`scores` has a figure for each row and column. Higher is better."""
        table = np.array(list(scores.values())).round(9)
        if len(table) < 2 or table.shape[1] < 2:
            raise UserError(
                "Ranks need two columns, and two rows that have a figure in every column. Choose "
                "such runs with dataset= and method=."
            )
        rows, columns = table.shape
        means = scipy.stats.rankdata(-table, axis=0).mean(1).tolist()
        q = scipy.stats.studentized_range.ppf(1 - LEVEL, rows, np.inf)
        testable = rows > 2 and np.ptp(table, axis=0).any()
        return cls(
            dict(sorted(zip(scores, means, strict=True), key=lambda row: row[1])),
            columns,
            float(q * np.sqrt(rows * (rows + 1) / (12 * columns))),
            float(scipy.stats.friedmanchisquare(*table).pvalue) if testable else None,
        )

    def ties(self) -> list[tuple[float, float]]:
        """The spans of mean ranks within which no two rows differ."""
        ranks = list(self.means.values())
        if self.p is not None and self.p >= LEVEL:
            return [(ranks[0], ranks[-1])]
        reach = [sum(other - rank < self.critical for other in ranks) - 1 for rank in ranks]
        return [(ranks[i], ranks[j]) for i, j in enumerate(reach) if j > i and j not in reach[:i]]

    def __str__(self) -> str:
        friedman = "" if self.p is None else f" Friedman's p is {self.p:.2g}."
        return (
            f"Mean ranks over {self.columns} columns, of the {len(self.means)} competing rows that "
            f"have them all.{friedman} Nemenyi's critical difference at the {LEVEL:.0%} level is "
            f"{self.critical:.2f}."
        )
