"""One round of labelling. The terminal, the CSV files, Python and the page all read it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd
import torch
from torch import Tensor

from gpcd.labels.annotations import Annotations, certain
from gpcd.labels.annotators import AnnotatorModel
from gpcd.review.audit import audit_accuracy, audit_sample, audited
from gpcd.review.issues import label_issues
from gpcd.review.measures import krippendorff_alpha
from gpcd.review.order import expected_gain, review_order

SETTLED = 0.95
_QUEUE_SHARE, _QUEUE_LEAST, _LEAST_DOUBT = 0.1, 20, 0.0005


class Earlier(NamedTuple):
    """The last round's `labels` by id, and its numbers of votes and answers."""

    labels: Mapping[str, str]
    votes: int
    answers: int


@dataclass(frozen=True)
class Round:
    """The labels of N items with D classes, and all that follows from them.

    Attributes:
        given: The votes and the final answers.
        before_answers: `[N, D]`; each item's posterior without its own answer.
        logits: `[N, D]`; the model's held-out opinion, if there is a model.
        order: The items by the worth of an answer. By default it goes by doubt alone.
        unaided: `[N, D]`; the posteriors without any answer. By default `before_answers`.
        taught: Whether answers have corrected the labels of other items.
        reviewed: `[N]`; an expert's answers, or -1, if `given` also has answers from elsewhere.
        descriptions: Each item's text, SMILES or values.
        unit: The name of the column of ids.
        noun: What an item is, such as a molecule. By default the `unit`.
        settled: The confidence from which an item needs no further vote.
    """

    ids: Sequence[str]
    class_names: Sequence[str]
    given: Annotations
    before_answers: Tensor
    logits: Tensor | None = None
    order: Tensor | None = None
    unaided: Tensor | None = None
    taught: bool = False
    reviewed: Tensor | None = None
    annotators: AnnotatorModel | None = None
    descriptions: Sequence[str] | None = None
    unit: str = "graph"
    noun: str | None = None
    settled: float = SETTLED
    earlier: Earlier | None = None

    @cached_property
    def resolved(self) -> Tensor:
        return certain(self.before_answers, self.given.answers)

    @cached_property
    def sample(self) -> Tensor:
        """The items of the audit sample that have no answer yet, in its order.

        Of few items it asks only for half, so that some are left for the queue.
        """
        drawn = audit_sample(self.ids, self.given.voted)[: int(self.given.voted.sum()) // 2]
        return drawn[~self.given.answered[drawn]]

    @cached_property
    def queued(self) -> Tensor:
        """The items to ask about. The audit sample's are left out, since they must stay blind."""
        given, order = self.given, self.order
        if order is None:
            order = review_order(self.before_answers, given.voted, given.answered)
        doubtful = expected_gain(self.before_answers)[order] >= _LEAST_DOUBT
        order = order[doubtful & ~torch.isin(order, self.sample)]
        return order[: max(_QUEUE_LEAST, round(_QUEUE_SHARE * len(self.ids)))]

    @cached_property
    def queue(self) -> pd.DataFrame:
        """A row for each of the `queued`, with its position as the index."""
        items, names = self.queued, self.class_names
        confidence, ranked = self.before_answers[items].double().topk(2, 1)
        opinion = [] if self.logits is None else self.logits[items].argmax(1).tolist()
        columns = {
            "likeliest": [names[c] for c in ranked[:, 0].tolist()],
            "confidence": confidence[:, 0].numpy().round(4),
            "runner_up": [names[c] for c in ranked[:, 1].tolist()],
            "runner_up_confidence": confidence[:, 1].numpy().round(4),
            "candidates": self.counted(items),
            "votes": self.signed(items),
            "predicted": [names[c] for c in opinion] or "",
            "gain": (1 - confidence[:, 0]).numpy().round(4),
        }
        return self.named(items).assign(**columns)

    @cached_property
    def issues(self) -> pd.DataFrame:
        return label_issues(self.given, self.resolved, self.ids, self.class_names, self.unit).round(
            6
        )

    @cached_property
    def status(self) -> pd.DataFrame:
        """`status` is `answered`, `settled`, `needs_vote` or `no_votes`."""
        given, confidence = self.given, self.resolved.amax(1).double().numpy().round(4)
        status = pd.Series("needs_vote", range(len(confidence))).mask(
            confidence >= self.settled, "settled"
        )
        status = status.mask(~given.voted.numpy(), "no_votes").mask(
            given.answered.numpy(), "answered"
        )
        votes = given.candidates.sum(1).ceil().long().numpy()
        return pd.DataFrame(
            {self.unit: self.ids, "votes": votes, "confidence": confidence, "status": status}
        )

    @cached_property
    def changes(self) -> pd.DataFrame:
        """The items whose label is not that of the `earlier` round."""
        now = [self.class_names[c] for c in self.resolved.argmax(1).tolist()]
        before = self.status[self.unit].map(self.earlier.labels if self.earlier else {})
        table = self.status.assign(before=before, label=now)
        changed = before.notna() & (before != table["label"])
        return table.loc[changed, [self.unit, "before", "label", "confidence", "status"]]

    @cached_property
    def people(self) -> pd.DataFrame | None:
        """The annotators, worst first: the flagged, copies, and then by their interval's top."""
        if self.annotators is None or not self.annotators.annotators:
            return None
        table, copies = self.annotators.table().round(4), self.annotators.describe()["copies"]
        table["copy_of"] = [copies.get(name, "") for name in table["annotator"]]
        keys = table.assign(flag=table["flag"] == "", copy_of=table["copy_of"] == "")
        return table.loc[keys.sort_values(["flag", "copy_of", "high", "annotator"]).index]

    @cached_property
    def figures(self) -> dict[str, Any]:
        """Plain values, for the record."""
        given, labels, status = self.given, self.before_answers.argmax(1), self.status
        voted, signed, lone = given.voted, given.signed, status["status"] == "no_votes"
        own = given.candidates.gather(1, self.resolved.argmax(1, keepdim=True))[:, 0]
        votes, answers = int(status["votes"].sum()), int(given.answered.sum())
        since = self.earlier and {
            "votes": votes - self.earlier.votes,
            "answers": answers - self.earlier.answers,
            "labels": len(self.changes),
        }
        return {
            "voted": int(voted.sum()),
            "votes": votes,
            "confidence": float(status["confidence"][voted.numpy()].mean())
            if voted.any()
            else None,
            "overruled": int((own < given.candidates.amax(1)).sum()),
            "status": {
                name: int((status["status"] == name).sum())
                for name in ("answered", "settled", "needs_vote", "no_votes")
            },
            "settled": self.settled,
            "confidence_without_votes": float(status["confidence"][lone].mean())
            if lone.any()
            else None,
            "alpha": signed and krippendorff_alpha(signed, *given.candidates.shape),
            "answers": answers,
            "corrected": int((given.answered & (labels != given.answers)).sum()),
            "queued": len(self.queued),
            "expected_corrections": float(self.queue["gain"].sum()),
            "audit": self._audit(),
            "sample_answered": int(given.answered[audit_sample(self.ids, voted)].sum()),
            "annotators": self.annotators and self._described(self.annotators),
            "since": since,
        }

    @cached_property
    def drawn(self) -> Tensor:
        """The answered items that are a random sample."""
        return audited(self.ids, self.given.voted, self.given.answers).nonzero().flatten()

    def named(self, items: Tensor) -> pd.DataFrame:
        """The id and any description of each of the `items`."""
        rows = items.tolist()
        columns = {self.unit: self.ids, "description": self.descriptions}
        return pd.DataFrame(
            {k: [v[i] for i in rows] for k, v in columns.items() if v is not None}, rows
        )

    def counted(self, items: Tensor) -> list[str]:
        """Such as `low (2)|mid`."""
        rows = (
            zip(self.class_names, row, strict=True) for row in self.given.candidates[items].tolist()
        )
        return ["|".join(c if n == 1 else f"{c} ({n:g})" for c, n in row if n) for row in rows]

    def signed(self, items: Tensor) -> list[str]:
        """Such as `low: ann, bob | mid: cy`, with `?` for an unsigned vote; or `counted`."""
        if (votes := self.given.votes) is None or not votes.annotators:
            return self.counted(items)
        votes, names = votes.among(items), [*votes.annotators, "?"]
        voters: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for item, label, who in torch.stack([votes.item, votes.label, votes.annotator], 1).tolist():
            voters[item][label].append(names[who])
        each = (sorted(voters[item].items()) for item in items.tolist())
        return [
            " | ".join(f"{self.class_names[c]}: {', '.join(by)}" for c, by in own) for own in each
        ]

    def _audit(self) -> dict[str, Any] | None:
        given, drawn = self.given, self.drawn
        labels = self.before_answers.argmax(1)
        if (
            found := audit_accuracy(self.ids, given.voted, given.answers, labels, self.taught)
        ) is None:
            return None
        votes, truth = given.candidates[drawn], given.answers[drawn, None]
        leaders = (votes == votes.amax(1, keepdim=True)).double()
        unaided = (self.before_answers if self.unaided is None else self.unaided)[drawn]
        return found | {
            "unaided": float((unaided.argmax(1, keepdim=True) == truth).double().mean()),
            "majority": float((leaders.gather(1, truth)[:, 0] / leaders.sum(1)).mean()),
        }

    def _described(self, annotators: AnnotatorModel) -> dict[str, Any]:
        rows = [] if self.people is None else self.people.to_dict("records")
        return annotators.describe() | {
            "flagged": {r["annotator"]: r["flag"] for r in rows if r["flag"]}
        }
