"""The features that the network reads: given, structural or random, and their scaling."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from gpcd.data.cache import load_array, prepared, save_array
from gpcd.data.structural import STRUCTURAL_FEATURES, structural_features, weight_features
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.graphs.packed import ranges
from gpcd.system.spill import stacked

FeatureKind = Literal["auto", "given", "structural", "both", "random"]

_EMBEDDING_WIDTH = 256  # features this wide are taken for a pretrained model's, and left alone
_WORTH_CACHING = 2_000_000  # edges, or random numbers
_CHUNK = 2**23  # values that are scaled at a time


@dataclass(frozen=True)
class Features:
    """Turns a source's graphs into the network's input, in the same way for new graphs.

    Attributes:
        kind: `both` appends structural features to the given ones. `random` is U[0, 1), as the
            GPCD paper's protocol seems to be for graphs without features.
        given_width: The width of the source's own features.
        random_width: The width of random features.
        mean: Subtracted from each feature, if they are standardised.
        scale: Each is then divided by this.
        graph_width: The width of `graph_x`, which every node gets after its given features.
        edge_mean: Likewise for edge features, if there are any; `edge_scale` too.
        weight_scale: A typical edge weight, if there are weights. Every node then gets the sizes
            of its edges' weights as features, since encoders normalise them away or ignore them.
        pool_edges: Whether every node also gets the sum of its edges' features.
    """

    kind: FeatureKind
    given_width: int
    random_width: int = 32
    mean: Tensor | None = None
    scale: Tensor | None = None
    graph_width: int = 0
    edge_mean: Tensor | None = None
    edge_scale: Tensor | None = None
    weight_scale: float | None = None
    pool_edges: bool = False

    @property
    def own_width(self) -> int:
        """How many of the network's first input features are not structural."""
        widths = {"structural": 0, "random": self.random_width}
        return widths.get(self.kind, self.given_width + self.graph_width)

    @classmethod
    def fit(
        cls,
        graphs: PackedGraphs,
        train: Tensor,
        kind: FeatureKind = "auto",
        random_width: int = 32,
        standardise: bool | None = None,
        *,
        pool_edges: bool = False,
    ) -> tuple[Self, PackedGraphs]:
        """The features, scaled by the `train` graphs' statistics, and all graphs with them.

        `auto` is `structural` for graphs without features, `given` for wide, dense ones (text
        embeddings and the like), and otherwise `both`. By default, all but `random` and wide
        `given` features are standardised. `pool_edges` is for encoders that read no edge features.
        """
        width, whole = graphs.x.size(1), 0 if graphs.graph_x is None else graphs.graph_x.size(1)
        if kind == "auto":
            dense = width >= _EMBEDDING_WIDTH and (graphs.x[:1000] != 0).float().mean() >= 0.5
            kind = "given" if dense else "both" if width + whole else "structural"
        if kind == "given" and width + whole == 0:
            raise UserError("These graphs have no node features. Use dataset.features=structural.")
        features = cls(kind, width, random_width, graph_width=whole * (kind in ("given", "both")))
        counts = graphs.edge_ptr.diff()[train]
        counts = counts * (graphs.edge_attr is not None or graphs.weight is not None)
        seen = ranges(graphs.edge_ptr[train], counts)
        if graphs.edge_attr is not None and len(seen):
            mean, scale = _statistics([graphs.edge_attr], seen)
            features = replace(features, edge_mean=mean, edge_scale=scale, pool_edges=pool_edges)
        if graphs.weight is not None and graphs.weight[seen].any():
            typical = graphs.weight[seen][graphs.weight[seen] > 0].median()
            features = replace(features, weight_scale=float(typical))
        parts = features._unscaled(graphs)
        if standardise is None:
            standardise = kind != "random" and (kind != "given" or width < _EMBEDDING_WIDTH)
        if standardise:
            mean, scale = _statistics(parts, graphs.nodes_of(train))
            features = replace(features, mean=mean, scale=scale)
        return features, features._ready(graphs, parts)

    @classmethod
    def unchanged(cls, graphs: PackedGraphs) -> Self:
        """The graphs' own features of nodes and edges, without scaling."""
        features = cls.fit(graphs, torch.arange(len(graphs)), "given", standardise=False)[0]
        if features.edge_mean is None:
            return features
        zeros = torch.zeros_like(features.edge_mean)
        return replace(features, edge_mean=zeros, edge_scale=zeros + 1)

    def apply(self, graphs: PackedGraphs) -> PackedGraphs:
        whole = 0 if graphs.graph_x is None else graphs.graph_x.size(1)
        widths = {"graph": (whole, self.graph_width)} if self.graph_width else {}
        if self.kind in ("given", "both") and (self.given_width or self.kind == "given"):
            widths["node"] = graphs.x.size(1), self.given_width
        if self.edge_mean is not None and len(graphs.source):
            widths["edge"] = graphs.edge_width, len(self.edge_mean)
        for unit, (found, wanted) in widths.items():
            if found != wanted:
                raise UserError(
                    f"These graphs have {found} features per {unit}, but the model was trained "
                    f"on {wanted}."
                )
        return self._ready(graphs, self._unscaled(graphs))

    def _unscaled(self, graphs: PackedGraphs) -> list[Tensor]:
        """The node features, as blocks of columns."""
        parts = [graphs.x] if self.kind in ("given", "both") and self.given_width else []
        if self.graph_width and (whole := graphs.graph_x) is not None:
            owners = graphs.graph_of_node.split(_CHUNK // self.graph_width + 1)
            parts.append(stacked(whole[owner] for owner in owners))
        if self.kind == "random":
            parts.append(_random(len(graphs.x), self.random_width))
        elif self.kind != "given":
            parts.append(_structural(graphs))
        if self.weight_scale is not None:
            parts.append(stacked(weight_features(c, self.weight_scale) for c in graphs.chunks()))
        if self.pool_edges and (edges := self._edges(graphs)) is not None:
            parts.append(
                torch.segment_reduce(edges, "sum", lengths=graphs.row_ptr.diff(), initial=0)
            )
        return parts

    def _edges(self, graphs: PackedGraphs) -> Tensor | None:
        if self.edge_mean is None:
            return None
        given = graphs.edge_attr if len(graphs.source) else None
        edges = self.edge_mean.expand(0, -1) if given is None else given
        return _scaled([edges], self.edge_mean, self.edge_scale)

    def _ready(self, graphs: PackedGraphs, parts: list[Tensor]) -> PackedGraphs:
        x, whole = _scaled(parts, self.mean, self.scale), graphs.graph_x
        whole = whole if self.graph_width else None
        return replace(graphs, x=x, edge_attr=self._edges(graphs), graph_x=whole)


def _in_chunks(parts: list[Tensor], rows: Tensor) -> Iterator[Tensor]:
    """Those `rows` of the blocks side by side, a manageable number at a time."""
    for chosen in rows.split(_CHUNK // sum(part.size(1) for part in parts) + 1):
        yield torch.cat([part.index_select(0, chosen) for part in parts], 1)


def _scaled(parts: list[Tensor], mean: Tensor | None, scale: Tensor | None) -> Tensor:
    chunks = _in_chunks(parts, torch.arange(len(parts[0])))
    if mean is None or scale is None:
        return stacked(chunks) if len(parts) > 1 else parts[0]
    return stacked(chunk.sub_(mean).div_(scale) for chunk in chunks)


def _statistics(parts: list[Tensor], rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and scale. Constant and 0/1 columns are not stretched much.

    A rare category, scaled to unit variance, would drown all other features where it occurs.
    """
    found = [
        (*torch.std_mean(x, 0, correction=0), ((x == 0) | (x == 1)).all(0), torch.tensor([len(x)]))
        for x in _in_chunks(parts, rows)
    ]
    spreads, means, indicators, sizes = (torch.stack(each).double() for each in zip(*found))  # noqa: B905
    mean = (sizes / len(rows) * means).sum(0)
    spread = (sizes / len(rows) * (spreads**2 + (means - mean) ** 2)).sum(0).sqrt().float()
    mean, spread = mean.float(), torch.where(indicators.all(0), spread.clamp_min(0.25), spread)
    return mean, torch.where(spread > 1e-6 * mean.abs().clamp_min(1e-30), spread, 1)


def _structural(graphs: PackedGraphs) -> Tensor:
    if len(graphs.source) < _WORTH_CACHING:
        return structural_features(graphs)
    digest = hashlib.sha256()
    for part in (graphs.node_ptr, graphs.row_ptr, graphs.source):
        digest.update(part.contiguous().numpy().data)
    settings = {"edges": digest.hexdigest(), "features": STRUCTURAL_FEATURES}
    folder = prepared(
        "structure", settings, lambda to: save_array(to / "x.npy", structural_features(graphs))
    )
    return load_array(folder / "x.npy")


def _random(nodes: int, width: int) -> Tensor:
    """The same numbers for every run: they are part of the data set, not of a seed."""
    random = np.random.default_rng(0)
    if nodes * width < _WORTH_CACHING:
        return torch.from_numpy(random.random((nodes, width), np.float32))

    def build(folder: Path) -> None:
        x = np.lib.format.open_memmap(folder / "x.npy", "w+", np.float32, (nodes, width))
        random.random(dtype=np.float32, out=x)
        x.flush()

    return load_array(prepared("random", {"nodes": nodes, "width": width}, build) / "x.npy")
