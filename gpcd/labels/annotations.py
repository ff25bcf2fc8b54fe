"""All that is given about the classes of some items, which are graphs or nodes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.errors import UserError
from gpcd.labels.votes import Votes
from gpcd.system.storage import stored_fields


def certain(weights: Tensor, labels: Tensor) -> Tensor:
    """`weights` `[N, D]`, one-hot in the rows whose entry of `labels` `[N]` is not -1."""
    column = labels[:, None]
    classes = torch.arange(weights.size(1), device=labels.device)
    return torch.where(column >= 0, column == classes, weights)


@dataclass(frozen=True)
class Annotations:
    """The labels of N items, for one target with D classes.

    Attributes:
        candidates: Votes per class `[N, D]`; zeros for an item without any.
        votes: Who cast them, if that is known.
        answers: `[N]`; an expert's final answer, or -1.
        sampled: `[N]`, bool; which answers were asked for at random, and not for being hard.
    """

    candidates: Tensor
    votes: Votes | None
    answers: Tensor
    sampled: Tensor

    @classmethod
    def of(
        cls,
        candidates: Tensor,
        votes: Votes | None = None,
        answers: Tensor | None = None,
        sampled: Tensor | None = None,
    ) -> Self:
        """By default there is no answer, and none is a random sample."""
        answers = torch.full((len(candidates),), -1) if answers is None else answers
        sampled = torch.zeros_like(answers, dtype=torch.bool) if sampled is None else sampled
        return cls(candidates, votes, answers, sampled & (answers >= 0))

    @property
    def voted(self) -> Tensor:
        return self.candidates.any(1)

    @property
    def answered(self) -> Tensor:
        return self.answers >= 0

    @property
    def labelled(self) -> Tensor:
        return self.voted | self.answered

    @property
    def signed(self) -> Votes | None:
        """The votes, if they name annotators, have ranks, or are ratings."""
        return self.votes if self.votes is not None and self.votes.beyond_counts else None

    def among(self, items: Tensor) -> Self:
        """Without the labels of the items outside the mask `items`. All keep their positions."""
        votes = self.votes and self.votes.among(items.nonzero().flatten())
        return replace(
            self, candidates=self.candidates * items[:, None], votes=votes
        ).answered_among(items)

    def answered_among(self, items: Tensor) -> Self:
        """Without the answers of the items outside the mask `items`."""
        return replace(self, answers=self.answers.where(items, -1), sampled=self.sampled & items)

    def merged(self, item: Tensor, count: int) -> Self:
        """The labels of `count` items, where row i speaks of `item[i]`."""
        answers = torch.full((count,), -1).scatter_reduce(0, item, self.answers, "amax")
        if len(odd := (self.answered & (self.answers != answers[item])).nonzero()):
            raise UserError(f"Row {int(odd[0])} and its copy have two true labels. Keep one.")
        candidates = torch.zeros(count, self.candidates.size(1)).index_add_(
            0, item, self.candidates
        )
        votes = self.votes and replace(self.votes, item=item[self.votes.item])
        if votes is not None and len(item) > count:
            votes = votes.joined(votes.among(item[:0]))  # in which a repeated vote counts once
            candidates = votes.counts(*candidates.shape)
        return self.of(candidates, votes, answers)

    def extended(self, votes: Votes | None, answers: Tensor, revise: bool = False) -> Self:
        """With further `votes`, and with `answers` `[N]` that replace earlier ones unless -1.

        To `revise`, an annotator's new votes on an item replace their old ones.
        """
        merged = self.of(
            self.candidates, self.votes, answers.where(answers >= 0, self.answers), self.sampled
        )
        if votes is None:
            return merged
        votes = (self.votes or Votes.unsigned(self.candidates)).joined(votes, revise)
        return replace(merged, votes=votes, candidates=votes.counts(*self.candidates.shape))

    def state(self) -> dict[str, Any]:
        keys = "item annotator label annotators rank ordinal"
        votes = self.votes and stored_fields(self.votes, keys)
        return stored_fields(self, "candidates answers sampled") | {"votes": votes}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        votes = state["votes"] and Votes(**state["votes"])
        return cls.of(state["candidates"], votes, state.get("answers"), state.get("sampled"))
