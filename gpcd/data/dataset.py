"""What every loader of graphs returns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.data.listing import Listing
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.graphs.packed import rows
from gpcd.labels.votes import Votes
from gpcd.system.limits import check_graph

UNKNOWN = -1
TRAIN, VAL, TEST = 0, 1, 2
SPLIT_NAMES = {TRAIN: "train", VAL: "val", TEST: "test"}


@dataclass(frozen=True)
class GraphDataset:
    """G graphs with N nodes in all, and what is known of their D classes.

    Attributes:
        graphs: The graphs, with the features that the source gives (perhaps none).
        class_names: The D classes, as the source spells them.
        y: True classes `[G]`, `UNKNOWN` where there is none.
        candidates: Votes per class `[G, D]`, if the source has its own. An all-zero row is
            an unlabelled graph.
        splits: `TRAIN`, `VAL`, `TEST` or `UNKNOWN` per graph `[G]`, if the source prescribes them.
        ids: The source's name for each graph. Without them, graphs count from 0.
        node_names: N tokens, atoms or node ids, for display.
        causal_nodes: `[N]`, bool; the nodes that truly decide the class, where that is known.
        reader: Plain values with which new graphs can be given the same features; its `kind`
            names the reader. It is stored with the model.
        source: Plain values that say where the data came from. They go into the run's record.
        votes: Who cast the votes in `candidates`, if the source says so.
        reviewed: An expert's final answers `[G]`, `UNKNOWN` where there is none.
        groups: `[G]`, whole numbers; graphs that a split may have to keep together.
        descriptions: What each graph was made from, such as its text or SMILES.
        listing: The rows of the table that it was read from, if there is one.
        targets: With several targets, the data set with each one's labels. Its own are the first.
    """

    graphs: PackedGraphs
    class_names: list[str]
    y: Tensor
    candidates: Tensor | None = None
    splits: Tensor | None = None
    ids: list[str] | None = None
    node_names: list[str] | None = None
    causal_nodes: Tensor | None = None
    reader: dict[str, Any] = field(default_factory=dict)
    source: dict[str, Any] = field(default_factory=dict)
    votes: Votes | None = None
    reviewed: Tensor | None = None
    groups: Tensor | None = None
    descriptions: list[str] | None = None
    listing: Listing | None = None
    targets: "dict[str, GraphDataset] | None" = None

    def __post_init__(self) -> None:
        if len(self) == 0:
            raise UserError("The data set has no graphs.")
        empty = (self.graphs.sizes == 0).nonzero()
        if len(empty):
            raise UserError(f"Graph {self.graph_ids[int(empty[0])]} has no nodes.")
        nodes, edges = self.graphs.sizes, self.graphs.edge_ptr.diff()
        for graph in (int(nodes.argmax()), int(edges.argmax())):
            check_graph(
                int(nodes[graph]), int(edges[graph]), self.ids[graph] if self.ids else str(graph)
            )
        lengths = dict.fromkeys(
            ("y", "candidates", "splits", "ids", "reviewed", "groups"), len(self)
        )
        lengths |= dict.fromkeys(("node_names", "causal_nodes"), len(self.graphs.x))
        for name, length in lengths.items():
            value = getattr(self, name)
            if value is not None and len(value) != length:
                raise UserError(f"The data set's {name} has {len(value)} entries, not {length}.")
        if ((self.y < UNKNOWN) | (self.y >= self.num_classes)).any():
            raise UserError(f"True classes must lie in 0..{self.num_classes - 1}, or be -1.")
        if self.candidates is not None:
            if self.candidates.shape[1:] != (self.num_classes,):
                raise UserError(f"Candidates need one column for each of {self.class_names}.")
            if not (self.candidates.isfinite() & (self.candidates >= 0)).all():
                raise UserError("Candidates are votes per class: finite and not negative.")

    def __len__(self) -> int:
        return len(self.graphs)

    @property
    def num_classes(self) -> int:
        return len(self.class_names)

    @property
    def graph_ids(self) -> list[str]:
        return self.ids if self.ids is not None else [str(i) for i in range(len(self))]

    def select(self, graphs: Tensor) -> Self:
        """A copy with only the given graphs. They keep their ids."""
        nodes, ids, names = self.graphs.nodes_of(graphs), self.graph_ids, self.node_names
        return replace(
            self,
            graphs=self.graphs.select(graphs),
            y=self.y[graphs],
            candidates=rows(self.candidates, graphs),
            splits=rows(self.splits, graphs),
            ids=[ids[i] for i in graphs.tolist()],
            node_names=None if names is None else [names[i] for i in nodes.tolist()],
            causal_nodes=rows(self.causal_nodes, nodes),
            votes=self.votes and self.votes.select(graphs, len(self)),
            reviewed=rows(self.reviewed, graphs),
            listing=None,
            targets=None,
            groups=rows(self.groups, graphs),
            descriptions=self.descriptions and [self.descriptions[i] for i in graphs.tolist()],
        )


def split_sizes(splits: Tensor) -> dict[str, int]:
    return {name: int((splits == part).sum()) for part, name in SPLIT_NAMES.items()}


def unknown_labels(count: int) -> Tensor:
    return torch.full((count,), UNKNOWN)
