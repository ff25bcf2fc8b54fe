"""Dividing graphs between training, validation and test."""

from typing import Annotated

import torch
from annotated_types import Ge, Lt
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL, GraphDataset
from gpcd.errors import UserError

HeldOut = Annotated[float, Ge(0), Lt(1)]


def split_graphs(
    dataset: GraphDataset, generator: torch.Generator, val: float = 0.1, test: float = 0.1
) -> Tensor:
    """`TRAIN`, `VAL`, `TEST` or `UNKNOWN` for each graph, `[G]`.

    Without prescribed splits, the shares `val` and `test` of the labelled graphs are drawn at
    random; nothing is kept for testing if no graph has a true label. Prescribed splits are kept,
    labelled graphs that they leave out train, and validation graphs are drawn from the training
    ones only if none are prescribed. Graphs without candidates never train.
    """
    known = dataset.y != UNKNOWN
    labelled = known if dataset.candidates is None else dataset.candidates.sum(1) > 0
    if dataset.splits is None:
        splits = torch.where(labelled, TRAIN, torch.where(known, TEST, UNKNOWN))
        test = test if known.any() else 0
    else:
        free = (dataset.splits == UNKNOWN) | (dataset.splits == TRAIN)
        splits = torch.where(free, torch.where(labelled, TRAIN, UNKNOWN), dataset.splits)
        val, test = 0 if (splits == VAL).any() else val, 0

    pool = (splits == TRAIN).nonzero().flatten()
    pool = pool[torch.randperm(len(pool), generator=generator)]
    tested, validated = round(test * len(pool)), round(val * len(pool))
    splits[pool[:tested]] = TEST
    splits[pool[tested : tested + validated]] = VAL
    if not (splits == TRAIN).any():
        raise UserError(
            f"No graph is left to train on: {int(labelled.sum())} of {len(dataset)} have labels. "
            "Label more, or hold fewer out."
        )
    return splits
