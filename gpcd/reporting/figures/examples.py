"""One graph with its nodes' evidence, cut to a size that can be shown in a figure or a page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse
from matplotlib.colors import LinearSegmentedColormap, to_hex
from scipy.sparse.csgraph import shortest_path

from gpcd.reporting.figures.style import short

MOST_NODES, MOST_EDGES = 120, 600
SHADES = LinearSegmentedColormap.from_list("evidence", ["#5aa9dd", "#ffffff", "#f08a24"], 255)
KINDS = {
    "node_head": "the output of the node head δ",
    "saliency": "gradient times input, since the method has no node head",
}
_LONGEST_LABEL, _MOST_LABELS = 3, 40


@dataclass(frozen=True)
class Example:
    """The n nodes that are shown of a graph. Build it with `of`.

    Attributes:
        title: What to say about the graph.
        scores: Each node's evidence, `[n]`.
        names: Each node's word or name, or "".
        edges: `[E, 2]`, each pair once.
        marked: `[n]`; the nodes to draw a ring around.
        is_text: Whether it is shown as a sentence.
        places: `[n, 2]`, if the nodes have places of their own.
        omitted: What was cut, in words, or "".
    """

    title: str
    scores: np.ndarray
    names: list[str]
    edges: np.ndarray
    marked: np.ndarray
    is_text: bool
    places: np.ndarray | None
    omitted: str

    @classmethod
    def of(
        cls,
        title: str,
        scores: np.ndarray,
        edge_index: np.ndarray,
        names: list[str] | None = None,
        *,
        is_text: bool = False,
        marked: np.ndarray | None = None,
        places: np.ndarray | None = None,
        focus: int | None = None,
    ) -> Self:
        """Keep the marked nodes, and those nearest to `focus`: by default the top node."""
        size, focus = len(scores), int(scores.argmax()) if focus is None else focus
        links = _links(edge_index, size)
        distance = np.abs(np.arange(size) - focus)
        if not is_text and size > MOST_NODES:
            distance = shortest_path(links, directed=False, unweighted=True, indices=focus)
            if marked is not None and marked.sum() < MOST_NODES / 2:
                distance[marked] = 0
        kept = np.sort(np.lexsort((-scores, distance))[:MOST_NODES])
        edges = np.stack(scipy.sparse.triu((links + links.T)[kept][:, kept], 1).nonzero(), 1)
        cuts = [f"{len(kept)} of {size:,} nodes"] if len(kept) < size else []
        if len(edges) > MOST_EDGES:
            cuts += [] if is_text else [f"{MOST_EDGES} of their {len(edges):,} edges"]
            edges = np.random.default_rng(0).permutation(edges)[:MOST_EDGES]
        return cls(
            title,
            scores[kept],
            ["" if names is None else short(names[node], 30) for node in kept],
            edges,
            np.zeros(len(kept), bool) if marked is None else marked[kept],
            is_text,
            None if places is None else places[kept],
            " and ".join(cuts),
        )

    @property
    def strongest(self) -> float:
        return float(np.abs(self.scores).max())

    @property
    def caption(self) -> str:
        cut = f"; {self.omitted} shown" if self.omitted else ""
        return f"{self.title} (strongest {self.strongest:.2g}{cut})"

    @cached_property
    def colours(self) -> list[str]:
        """Orange for the class and blue against it. Squaring lets the strongest nodes stand out."""
        relative = self.scores / (self.strongest or 1)
        return list(map(shade, relative * np.abs(relative)))

    @cached_property
    def labels(self) -> list[str]:
        """The drawn nodes' names if all fit, or else the marked node's or the top node's."""
        if self.places is not None:
            return [""] * len(self.names)
        if len(self.names) <= _MOST_LABELS and max(map(len, self.names)) <= _LONGEST_LABEL:
            return self.names
        top = int(self.marked.argmax() if self.marked.sum() == 1 else self.scores.argmax())
        return [short(name, 16) if node == top else "" for node, name in enumerate(self.names)]

    @cached_property
    def positions(self) -> np.ndarray:
        """`[n, 2]` in the unit square, with y downwards."""
        points = _laid_out(self.edges, len(self.scores)) if self.places is None else self.places
        centred = points - (points.max(0) + points.min(0)) / 2
        return 0.5 + centred / (2 * np.abs(centred).max() or 1)

    @cached_property
    def radius(self) -> float:
        """Of a drawn node, in the units of `positions`."""
        gaps = np.linalg.norm(self.positions[:, None] - self.positions, axis=2)
        np.fill_diagonal(gaps, 1)
        return float(np.clip(0.42 * np.median(gaps.min(1)), 0.015, 0.05))


def shade(value: float) -> str:
    """The colour of a value in [-1, 1]."""
    return to_hex(SHADES((float(value) + 1) / 2))


def _links(edge_index: np.ndarray, size: int) -> Any:
    ends = tuple(edge_index.astype(np.int32))
    return scipy.sparse.csr_array((np.ones(edge_index.shape[1]), ends), shape=(size, size))


def _laid_out(edges: np.ndarray, size: int) -> np.ndarray:
    """Kamada and Kawai's layout, with separate parts of the graph a little apart."""
    import networkx as nx

    if size < 3:
        return np.array([[0.0, 0.0], [1.0, 0.0]])[:size]
    hops = shortest_path(_links(edges.T, size), directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1
    distances = {node: dict(enumerate(row)) for node, row in enumerate(hops.tolist())}
    # Classical scaling gives the start. From a circle, long graphs would end up twisted.
    centred = hops**2 - (hops**2).mean(0)
    axes = np.linalg.eigh(centred.mean(1, keepdims=True) - centred)
    start = axes[1][:, -2:] * np.sqrt(axes[0][-2:].clip(0) / 2)
    start += np.random.default_rng(0).normal(0, 0.1, start.shape)
    found = nx.kamada_kawai_layout(nx.empty_graph(size), distances, dict(enumerate(start)))
    return np.array([found[node] for node in range(size)])
