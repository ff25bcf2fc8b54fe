"""Iterating over some of a store's graphs in batches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from gpcd.graphs.batch import GraphBatch
from gpcd.graphs.store import GraphStore


@dataclass(frozen=True)
class Loader:
    """Batches of n graphs. A batch's `sample_id` counts within these n.

    Attributes:
        store: The graphs, made ready for batching.
        graphs: Their positions in the store, `[n]`.
        candidates: Their votes per class, `[n, D]`.
        batch_size: The number of graphs in a batch.
        shuffle: Whether each pass draws a new order, from torch's global CPU generator.
    """

    store: GraphStore
    graphs: Tensor
    candidates: Tensor
    batch_size: int = 32
    shuffle: bool = False

    @classmethod
    def unlabelled(cls, store: GraphStore) -> Self:
        """All graphs of the store, in order."""
        return cls(store, torch.arange(len(store)), torch.zeros(len(store), 0))

    def shuffled(self) -> Self:
        return replace(self, shuffle=True)

    def __len__(self) -> int:
        return -(-len(self.graphs) // self.batch_size)

    def __iter__(self) -> Iterator[GraphBatch]:
        count = len(self.graphs)
        order = torch.randperm(count) if self.shuffle else torch.arange(count)
        yield from self.store.cut(
            self.graphs[order], order, self.candidates[order], self.batch_size
        )
