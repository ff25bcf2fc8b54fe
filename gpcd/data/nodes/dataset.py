"""What every loader of a node classification task returns."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from gpcd.data.dataset import TEST, UNKNOWN
from gpcd.data.listing import Listing
from gpcd.errors import UserError
from gpcd.labels.votes import Votes


@dataclass(frozen=True)
class NodeDataset:
    """One graph with N nodes and E directed edges, and what is known of its C classes.

    Attributes:
        x: Float features `[N, F]`.
        edge_index: `[2, E]`; messages flow from row 0 to row 1. An undirected edge stands twice.
        y: Classes `[N]`, `UNKNOWN` where there is none.
        class_names: The C classes, as the source spells them.
        edge_weight: `[E]`, not negative, if the source has weights.
        splits: `TRAIN`, `VAL`, `TEST` or `UNKNOWN` per node, if the source prescribes them:
            `[N]`, or `[S, N]` for S alternatives, of which a run takes number `seed % S`.
        ids: The source's name for each node. Without them, nodes count from 0.
        source: Plain values that say where the data came from. They go into the run's record.
        candidates: Votes per class `[N, C]`, if labels are doubtful; `y` then only scores.
        votes: Who cast them, if the source says so.
        reviewed: An expert's final answers `[N]`, `UNKNOWN` where there is none.
        groups: `[N]`, whole numbers; nodes that a split keeps together.
        reader: Plain values with which a grown graph can be given the same features.
    """

    x: Tensor
    edge_index: Tensor
    y: Tensor
    class_names: list[str]
    edge_weight: Tensor | None = None
    splits: Tensor | None = None
    ids: list[str] | None = None
    source: dict[str, Any] = field(default_factory=dict)
    candidates: Tensor | None = None
    votes: Votes | None = None
    reviewed: Tensor | None = None
    reader: dict[str, Any] | None = None
    groups: Tensor | None = None
    listing: Listing | None = None

    def __post_init__(self) -> None:
        if self.x.dim() != 2 or self.x.numel() == 0:
            raise UserError(f"Node features must be [nodes, features], not {list(self.x.shape)}.")
        if self.num_classes < 2:
            raise UserError(f"Node classification needs two classes, but has {self.class_names}.")
        lengths = {"y": len(self.y), "ids": len(self.ids or self.y)}
        lengths["splits"] = len(self) if self.splits is None else self.splits.size(-1)
        for name, length in lengths.items():
            if length != len(self):
                raise UserError(f"The data set's {name} has {length} entries, not {len(self)}.")
        if self.candidates is not None and self.candidates.shape != (len(self), self.num_classes):
            raise UserError(
                f"Candidates must be [{len(self)}, {self.num_classes}]: votes per class."
            )
        if len(faulty := _rows_not_finite(self.x)):
            raise UserError(f"Node {self.node_ids[int(faulty[0])]} has a non-finite feature.")
        if ((self.y < UNKNOWN) | (self.y >= self.num_classes)).any():
            raise UserError(f"Classes must lie in 0..{self.num_classes - 1}, or be -1.")
        if self.splits is not None and ((self.splits < UNKNOWN) | (self.splits > TEST)).any():
            raise UserError("Splits must be 0 (train), 1 (validation), 2 (test) or -1 (none).")
        self._check_edges()

    def _check_edges(self) -> None:
        edges, weight = self.edge_index, self.edge_weight
        if edges.dim() != 2 or len(edges) != 2 or ((edges < 0) | (edges >= len(self))).any():
            raise UserError(f"edge_index must be [2, edges], with nodes in 0..{len(self) - 1}.")
        if weight is not None and (
            weight.shape != (edges.size(1),) or not (weight.isfinite() & (weight >= 0)).all()
        ):
            raise UserError("Edge weights must be one finite number per edge, and not negative.")

    def __len__(self) -> int:
        return len(self.x)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def node_ids(self) -> list[str]:
        return self.ids if self.ids is not None else [str(i) for i in range(len(self))]


def _rows_not_finite(x: Tensor) -> Tensor:
    if x.is_sparse:
        return (entries := x.coalesce()).indices()[0, ~entries.values().isfinite()]
    return (~x.isfinite().all(1)).nonzero()


def simple_undirected(edge_index: Tensor, num_nodes: int) -> Tensor:
    """Both directions of every edge, sorted, without repeats or self-loops."""
    source, target = edge_index[:, edge_index[0] != edge_index[1]].long()
    keys = torch.cat([source * num_nodes + target, target * num_nodes + source]).unique()
    return torch.stack([keys // num_nodes, keys % num_nodes])


def scale_rows(x: Tensor, power: int) -> Tensor:
    """Rows scaled to an L1 or L2 norm of 1. A row of zeros stays."""
    return torch.nn.functional.normalize(x.float(), p=power, dim=1)
