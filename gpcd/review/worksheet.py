"""What a report needs in order to put a round to an expert, as plain values."""

import uuid
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gpcd.review.round import Round

WORKSHEET, FORMAT_VERSION = "review.json", 2
MOST_QUEUED, _MOST_ANSWERED = 1000, 500
_MOST_ANNOTATORS, _MOST_CELLS, _MOST_CLASSES, _MOST_LISTED = 500, 30_000, 25, 20


def worksheet(state: Round, keys: Sequence[str] = ()) -> dict[str, Any]:
    """The round's figures, queue, open sample, answers, annotators and suspect labels.

    Args:
        keys: Those of the earlier rounds, under which a browser may still hold answers.
    """
    answers = state.given.answers if state.reviewed is None else state.reviewed
    answered, number = (
        (answers >= 0).nonzero().flatten(),
        {c: i for i, c in enumerate(state.class_names)},
    )
    confidence, label = state.before_answers[state.drawn].max(1)

    def cards(items: Tensor) -> list[dict[str, Any]]:
        rows = state.named(items).iterrows()
        return [
            {"item": i, "id": row.iloc[0], "description": row.get("description")} for i, row in rows
        ]

    queue = [
        card
        | {
            "likeliest": [
                (number[row.likeliest], row.confidence),
                (number[row.runner_up], row.runner_up_confidence),
            ],
            "votes": row.votes,
            "predicted": number.get(row.predicted),
        }
        for card, row in zip(
            cards(state.queued[:MOST_QUEUED]), state.queue.itertuples(), strict=False
        )
    ]
    suspects = state.issues[state.issues["given"] != state.issues["suggested"]]
    position = {name: item for item, name in enumerate(state.ids)}
    listed = torch.tensor(
        [position[name] for name in suspects[state.unit][:_MOST_LISTED]], dtype=torch.long
    )
    return {
        "format_version": FORMAT_VERSION,
        "keys": [uuid.uuid4().hex, *keys],
        "unit": state.unit,
        "noun": state.noun or state.unit,
        "figures": state.figures,
        "queue": queue,
        "sample": cards(state.sample),
        "answers": [(state.ids[i], int(answers[i])) for i in answered.tolist()],
        "answered": cards(answered[:_MOST_ANSWERED]),
        "audited": {
            "confidence": confidence.tolist(),
            "right": (label == state.given.answers[state.drawn]).tolist(),
        },
        "suspects": {
            "count": len(suspects),
            "rows": [
                c | r for c, r in zip(cards(listed), suspects.to_dict("records"), strict=False)
            ],
        },
        "changes": state.changes[:_MOST_LISTED].to_numpy().tolist(),
        "annotators": _annotators(state),
    }


def migrated_worksheet(old: dict[str, Any], review: dict[str, Any], key: str) -> dict[str, Any]:
    """Version 1, with the `review` of its run's record. It lacks the figures that came later."""
    audited, audit = old["audited"], review.get("audit")
    if audit and audited["right"]:
        audit = audit | {"majority": sum(audited["majority"]) / len(audited["majority"])}
    figures = review | {name: old[name] for name in ("voted", "confidence", "overruled")}
    later = {"keys": [key], "answered": [], "suspects": {"count": 0, "rows": []}, "changes": []}
    return old | later | {"figures": figures | {"audit": audit}}


def _annotators(state: Round) -> dict[str, Any] | None:
    """The worst, with their confusions among the commonest classes."""
    if (model := state.annotators) is None or (table := state.people) is None:
        return None
    kept = model.shares.argsort(descending=True, stable=True)[:_MOST_CLASSES].sort().values
    shown = table[: min(_MOST_ANNOTATORS, _MOST_CELLS // len(kept) ** 2)]
    rows = shown.astype(object).where(shown.notna(), None).to_dict("records")
    for row in rows:
        confusion = model.confusion(row["annotator"])[kept][:, kept]
        row["confusion"] = torch.round(confusion.double(), decimals=3).tolist()
    flagged = int((table["flag"] != "").sum())
    return {"count": len(table), "flagged": flagged, "classes": kept.tolist(), "rows": rows}
