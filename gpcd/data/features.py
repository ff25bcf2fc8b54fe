"""The features that the network reads: given, structural or random, and their scaling."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from gpcd.data.cache import load_array, prepared, save_array
from gpcd.data.structural import STRUCTURAL_FEATURES, structural_features
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs

FeatureKind = Literal["auto", "given", "structural", "both", "random"]

_EMBEDDING_WIDTH = 256  # features this wide are taken for a pretrained model's, and left alone
_WORTH_CACHING = 2_000_000  # edges, or random numbers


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
    """

    kind: FeatureKind
    given_width: int
    random_width: int = 32
    mean: Tensor | None = None
    scale: Tensor | None = None

    @classmethod
    def fit(
        cls,
        graphs: PackedGraphs,
        train: Tensor,
        kind: FeatureKind = "auto",
        random_width: int = 32,
        standardise: bool | None = None,
    ) -> tuple[Self, PackedGraphs]:
        """The features, scaled by the `train` graphs' statistics, and all graphs with them.

        `auto` is `structural` for graphs without features, `given` for wide ones (text
        embeddings and the like), and otherwise `both`. By default, all but wide and random
        features are standardised.
        """
        width = graphs.x.size(1)
        if kind == "auto":
            kind = "structural" if width == 0 else "given" if width >= _EMBEDDING_WIDTH else "both"
        if kind == "given" and width == 0:
            raise UserError("These graphs have no node features. Use dataset.features=structural.")
        features = cls(kind, width, random_width)
        x = features._unscaled(graphs)
        if standardise is None:
            standardise = kind != "random" and (kind != "given" or width < _EMBEDDING_WIDTH)
        if standardise:
            mean, scale = _statistics(x[graphs.nodes_of(train)])
            features = replace(features, mean=mean, scale=scale)
        return features, graphs.with_features(features._scaled(x))

    def apply(self, graphs: PackedGraphs) -> PackedGraphs:
        if self.kind in ("given", "both") and graphs.x.size(1) != self.given_width:
            raise UserError(
                f"These graphs have {graphs.x.size(1)} features per node, but the model was "
                f"trained on {self.given_width}."
            )
        return graphs.with_features(self._scaled(self._unscaled(graphs)))

    def _unscaled(self, graphs: PackedGraphs) -> Tensor:
        if self.kind == "given":
            return graphs.x
        if self.kind == "random":
            return _random(len(graphs.x), self.random_width)
        structure = _structural(graphs)
        return torch.cat([graphs.x, structure], 1) if self.kind == "both" else structure

    def _scaled(self, x: Tensor) -> Tensor:
        return x if self.mean is None or self.scale is None else (x - self.mean).div_(self.scale)


def _statistics(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each column's mean and scale. Constant and 0/1 columns are not stretched much.

    A rare category, scaled to unit variance, would drown all other features where it occurs.
    """
    spread, mean = torch.std_mean(x, 0, correction=0)
    indicator = ((x == 0) | (x == 1)).all(0)
    spread = torch.where(indicator, spread.clamp_min(0.25), spread)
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
