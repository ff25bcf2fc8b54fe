"""Graphs as rows of numbers, in several ways, for the cheap learner."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

from gpcd.graphs import PackedGraphs
from gpcd.graphs.sparse import normalised, to_matrix
from gpcd.system.progress import progress
from gpcd.system.spill import Rows

_COMPONENTS = 32  # principal components, to which wider node features are reduced
_WAVES = 512
_LEVELS = 480  # of a histogram, over all its features
_SAMPLE = 4096  # nodes, for the principal components
_CHUNK = 4_000_000  # values held at once


@dataclass(frozen=True)
class Views:
    """With z a node's own features (reduced if wide) and the sum of its edges' features:

    | View | A graph's row |
    |---|---|
    | `mean` | The mean of its nodes' own features |
    | `summary` | Mean, maximum and minimum of h, Â h and Â² h; h = (z, structural features) |
    | `structure` | The same of the structural features alone |
    | `histogram` | The share of its nodes above each of some quantiles of each column of h |
    | `coarse`, `fine` | The mean of random Fourier features of (z, Â z), at two bandwidths |
    | `fingerprint`, `descriptors` | The sparse and the dense columns of `graphs.descriptors` |

    Attributes:
        own: How many of the first columns of `x` are not structural.
        axes: `[own, components]`.
        waves: `[2 · width of z + 1, waves]`; frequencies, and in the last row phases.
        sparse: Which descriptors are mostly zero and never negative.
        levels: The histogram's quantiles, `[levels, columns]`.
    """

    own: int
    axes: Tensor
    waves: Tensor
    sparse: Tensor | None
    levels: Tensor

    @classmethod
    def fit(cls, graphs: PackedGraphs, own: int, generator: torch.Generator) -> Self:
        """No label is read. Graphs without features of their own use the structural ones."""
        own = own or graphs.x.size(1)
        axes = torch.eye(min(own, _COMPONENTS))
        nodes = graphs.x[torch.randperm(len(graphs.x), generator=generator)[:_SAMPLE]]
        sample = nodes[:, :own]
        if own > _COMPONENTS:
            sample, axes = (
                sample - sample.mean(0),
                torch.randn(own, _COMPONENTS, generator=generator),
            )
            for _ in range(4):  # subspace iteration
                axes = torch.linalg.qr(sample.T @ (sample @ axes)).Q
        axes = axes / (sample @ axes).var(0, correction=0).mean().sqrt().clamp_min(1e-6)
        width = 2 * (axes.size(1) + graphs.edge_width)
        frequencies = torch.randn(width, _WAVES, generator=generator) / math.sqrt(width)
        phases = 2 * math.pi * torch.rand(1, _WAVES, generator=generator)
        sparse = None
        if (described := graphs.descriptors) is not None:
            sparse = ((described == 0).float().mean(0) > 0.5) & (described >= 0).all(0)
        columns = torch.cat([nodes[:, :own] @ axes, nodes[:, own:]], 1)
        shares = torch.linspace(0, 1, min(_LEVELS // columns.size(1), 24) + 2)[1:-1]
        # A little above a value that many nodes share, so that rounding cannot move them across.
        levels = columns.quantile(shares, 0) + 1e-3
        return cls(own, axes, torch.cat([frequencies, phases]), sparse, levels)

    def names(self, graphs: PackedGraphs) -> list[str]:
        """The views that differ on these graphs."""
        names = ["mean"]
        if len(graphs.x) > len(graphs):
            names += ["summary", "histogram", "coarse", "fine"]
            names += ["structure"] * (self.own < graphs.x.size(1))
        if self.sparse is not None:
            names += ["fingerprint"] * bool(self.sparse.any())
            names += ["descriptors"] * (not self.sparse.all())
        return names

    def chunks(self, graphs: PackedGraphs, names: Collection[str]) -> Iterator[dict[str, Tensor]]:
        """The named views, for some of the graphs at a time."""
        width = max(_WAVES, graphs.x.size(1))
        for chunk in progress(graphs.chunks(_CHUNK // width), "Pooling features"):
            yield self._of_chunk(chunk, names)

    def __call__(self, graphs: PackedGraphs, names: Collection[str]) -> dict[str, Tensor]:
        """Each named view, `[G, width]`."""
        views = {name: Rows() for name in names}
        for part in self.chunks(graphs, names):
            for name, rows in views.items():
                rows.append(part[name])
        return {name: rows.whole() for name, rows in views.items()}

    def _of_chunk(self, graphs: PackedGraphs, names: Collection[str]) -> dict[str, Tensor]:
        sizes, count = graphs.sizes, len(graphs.x)
        owners = np.ones(count, np.float32), np.arange(count), graphs.node_ptr.numpy()
        adding = scipy.sparse.csr_array(owners, (len(graphs), count))

        def pooled(h: Tensor, how: str = "mean") -> Tensor:
            """Several times as quick as `torch.segment_reduce`."""
            if how == "mean":
                return torch.from_numpy(adding @ h.numpy()) / sizes[:, None]
            index = graphs.graph_of_node[:, None].expand_as(h)
            empty = h.new_empty(len(graphs), h.size(1))
            return empty.scatter_reduce_(0, index, h, f"a{how}", include_self=False)

        rows = {"mean": pooled(graphs.x[:, : self.own])}
        if self.sparse is not None and graphs.descriptors is not None:
            rows["fingerprint"] = graphs.descriptors[:, self.sparse]
            rows["descriptors"] = graphs.descriptors[:, ~self.sparse]
        if rows.keys() >= set(names):
            return rows
        z = graphs.x[:, : self.own] @ self.axes
        if "histogram" in names:
            columns = torch.cat([z, graphs.x[:, self.own :]], 1)
            rows["histogram"] = pooled((columns[:, None] > self.levels).flatten(1).float())
        if graphs.edge_attr is not None:
            around = torch.segment_reduce(graphs.edge_attr, "sum", lengths=graphs.row_ptr.diff())
            z = torch.cat([z, around / 2], 1)
        matrix, width = to_matrix(normalised(graphs)), z.size(1)
        hops = [torch.cat([z, graphs.x[:, self.own :]], 1)]
        for _ in range(2):
            hops.append(torch.from_numpy(matrix @ hops[-1].numpy()))
        if {"summary", "structure"} & {*names}:
            ways = ("mean", "max", "min")
            summary = torch.stack([pooled(h, how) for h in hops for how in ways], 1)
            rows |= {"summary": summary.flatten(1), "structure": summary[..., width:].flatten(1)}
        for name, frequency in (("coarse", 1), ("fine", 2)):
            if name in names:
                pairs = frequency * torch.cat([z, hops[1][:, :width]], 1)
                rows[name] = pooled(torch.addmm(self.waves[-1], pairs, self.waves[:-1]).cos_())
        return rows
