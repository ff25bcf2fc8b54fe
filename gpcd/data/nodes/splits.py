"""Which nodes train the model, which are held out for the chooser, and which are tested."""

import warnings
from typing import Literal

import torch
from torch import Tensor

from gpcd.data.dataset import TEST, TRAIN, UNKNOWN, VAL
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.errors import UserError
from gpcd.system.seeding import generator

SplitKind = Literal["auto", "public", "random"]


def resolve_split(dataset: NodeDataset, kind: SplitKind) -> SplitKind:
    """`auto` is the data set's own split where it has one, and otherwise a random one."""
    if kind != "auto":
        return kind
    return "random" if dataset.splits is None else "public"


def split_nodes(
    dataset: NodeDataset,
    kind: SplitKind = "auto",
    seed: int = 0,
    train_per_class: int = 20,
    validation_size: int = 500,
) -> Tensor:
    """`TRAIN`, `VAL`, `TEST` or `UNKNOWN` per node `[N]`. A node without a label is in no part.

    A random split trains on `train_per_class` nodes of each class (at most a third of the
    class, rounded up), holds out `validation_size` of the rest (at most half), and tests on all
    that remain.
    """
    if resolve_split(dataset, kind) == "random":
        parts = _random_split(dataset, generator(seed, "split"), train_per_class, validation_size)
    elif dataset.splits is None:
        raise UserError("This data set has no public split. Use split=random.")
    else:
        given = dataset.splits.view(-1, len(dataset))
        parts = given[seed % len(given)].long().clone()
        unlabelled = dataset.y == UNKNOWN
        if count := int((unlabelled & ((parts == TRAIN) | (parts == VAL))).sum()):
            warnings.warn(
                f"{count} training or validation nodes have no label, and are only predicted.",
                stacklevel=2,
            )
        parts[unlabelled] = UNKNOWN
    if not (parts == TRAIN).any():
        raise UserError("The split has no labelled training node. Label some, or use split=random.")
    return parts


def _random_split(
    dataset: NodeDataset, draws: torch.Generator, train_per_class: int, validation_size: int
) -> Tensor:
    order = torch.randperm(len(dataset), generator=draws)
    order = order[dataset.y[order] != UNKNOWN]
    parts = torch.full((len(dataset),), UNKNOWN)
    parts[order] = TEST
    for label in range(dataset.num_classes):
        members = order[dataset.y[order] == label]
        parts[members[: min(train_per_class, (len(members) + 2) // 3)]] = TRAIN
    # Shuffled again: the first of `order` that are left belong to the largest classes.
    rest = (parts == TEST).nonzero().flatten()
    rest = rest[torch.randperm(len(rest), generator=draws)]
    parts[rest[: min(validation_size, len(rest) // 2)]] = VAL
    return parts
