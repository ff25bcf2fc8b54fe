"""The potential causes of a trained GPCD, with the real nodes that lie nearest to each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F

from gpcd.errors import UserError
from gpcd.explain.inputs import batches, model_of, packed
from gpcd.graphs import PackedGraphs
from gpcd.methods import GPCD
from gpcd.model.stored import Model


class Member(NamedTuple):
    """A node, counted within its graph, and the cosine of its embedding with a cause's centre."""

    graph: int
    node: int
    name: str | None
    similarity: float


@dataclass(frozen=True)
class Cause:
    """A cluster of node embeddings on which the node head holds one opinion.

    Attributes:
        index: Its number, as in `Evidence.causes`.
        size: How many training nodes it held when it was found.
        vote: Its vector o, by class: above 0 it speaks for the class, and below 0 against it.
        nearest: The nearest of the nodes that were searched, nearest first.
    """

    index: int
    size: int
    vote: dict[str, float]
    nearest: list[Member]

    @property
    def label(self) -> str:
        """The class that it favours most."""
        return max(self.vote, key=self.vote.__getitem__)


def inspect_causes(
    model: Any, graphs: Any = None, names: Sequence[str] | None = None, nearest: int = 10
) -> list[Cause]:
    """A model's potential causes, in the order of their numbers.

    Args:
        model: As for `explain`; the method must be GPCD or a variant.
        graphs: Where to look for each cause's nearest nodes. Without them there are none.
        names: A word or other name for each node of `graphs`, one graph after the other.
        nearest: How many nodes to find for each cause.
    """
    trained = model_of(model)
    ready = None if graphs is None else trained.features.apply(packed(graphs))
    return causes_of(trained, ready, names, nearest)


def causes_of(
    model: Model, ready: PackedGraphs | None, names: Sequence[str] | None, nearest: int
) -> list[Cause]:
    """`inspect_causes`, for graphs that already have the network's input features."""
    method = model.method
    if not isinstance(method, GPCD):
        raise UserError(f"{type(method).__name__} finds no causes. Train gpcd or gpcd_plus.")
    if nearest < 0:
        raise UserError(f"nearest={nearest} is not valid: it should be 0 or more.")
    nodes = 0 if ready is None else len(ready.x)
    if names is not None and len(names) != nodes:
        raise UserError(f"There are {len(names)} names for {nodes} nodes. Give one for each node.")
    sizes, votes = method.cause_sizes.tolist(), method.vectors.tolist()
    members = [[] for _ in sizes] if ready is None else _nearest(method, ready, names, nearest)
    return [
        Cause(index, size, dict(zip(model.class_names, vote, strict=True)), near)
        for index, (size, vote, near) in enumerate(zip(sizes, votes, members, strict=True))
    ]


@torch.no_grad()
def _nearest(
    method: GPCD, ready: PackedGraphs, names: Sequence[str] | None, count: int
) -> list[list[Member]]:
    """A running top `count` for each cause, so that memory does not grow with the data."""
    centres, start = F.normalize(method.centres.float()), 0
    best = centres.new_zeros(len(centres), 0)
    rows = best.long()
    for batch in batches(method, ready):
        cosine = centres @ F.normalize(method.network.nodes(batch).float()).T
        new = torch.arange(start, start := start + cosine.size(1), device=cosine.device)
        both = torch.cat([best, cosine], 1)
        best, kept = both.topk(min(count, both.size(1)), 1)
        rows = torch.cat([rows, new.expand_as(cosine)], 1).gather(1, kept)
    graph_of_node = ready.graph_of_node

    def member(row: int, similarity: float) -> Member:
        graph, name = int(graph_of_node[row]), None if names is None else names[row]
        return Member(graph, row - int(ready.node_ptr[graph]), name, similarity)

    return [list(map(member, *own)) for own in zip(rows.tolist(), best.tolist(), strict=True)]
