"""Kernels on the rows of a view, in Nyström's low-rank form."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import torch
from torch import Tensor

Kind = Literal["linear", "gaussian", "laplace", "tanimoto"]
_JITTER = 1e-3
_ROWS = 4096  # at a time
_TENSORS = ("centre", "scale", "landmarks")


@dataclass(frozen=True)
class Kernel:
    """Similarities to m landmark rows. Memory and time are linear in the number of rows.

    Attributes:
        centre: Subtracted from each column, which is then divided by `scale`.
        compressed: Whether the columns then pass through asinh, which tames outliers.
        landmarks: `[m, width]`, so transformed.
        reach: The landmarks' mean distance, or for `linear` their mean squared length.
    """

    kind: Kind
    centre: Tensor
    scale: Tensor
    compressed: bool
    landmarks: Tensor
    reach: float = 1.0

    @classmethod
    def fit(cls, rows: Tensor, kind: Kind, rank: int, standardise: bool) -> Self:
        """The landmarks are the first `rank` of `rows` `[n, width]`."""
        spread, centre = torch.std_mean(rows, 0, correction=0)
        scale = torch.where((spread > 1e-5 * centre.abs().clamp_min(1e-2)) & standardise, spread, 1)
        centre = centre * (kind != "tanimoto")
        rank = min(rank, 2 * rows.size(1)) if kind == "linear" else rank
        kernel = cls(kind, centre, scale, standardise, rows[:0])
        landmarks = kernel._scaled(rows[:rank])
        kernel = replace(kernel, landmarks=landmarks)
        raw = kernel._raw(landmarks[:128])
        reach = raw.diagonal().mean() if kind == "linear" else raw.mean()
        return replace(kernel, reach=max(float(reach), 1e-6))

    def __call__(self, rows: Tensor) -> Tensor:
        """`[n, m]`."""
        raw = self._raw(self._scaled(rows.to(self.landmarks.device)))
        if self.kind == "tanimoto":
            return raw
        return raw.div_(self.reach) if self.kind == "linear" else raw.div_(-self.reach).exp_()

    def features(self, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Φ `[n, m]` for the fitted rows, with the A and b of `Φ = self(rows) A + b`.

        Φ Φᵀ approximates the kernel after centring, scaled to a mean of 1 on the diagonal.
        """
        rank, device = len(self.landmarks), self.landmarks.device
        similar, identity = rows.new_empty(len(rows), rank, device=device), torch.eye(rank)
        for part, own in zip(similar.split(_ROWS), rows.split(_ROWS), strict=True):
            part.copy_(self(own))
        # This small factorisation needs double precision, which not every device has.
        values = similar[:rank].cpu().double() + _JITTER * identity
        root = torch.linalg.cholesky(values, upper=True).float()
        matrix = torch.linalg.solve_triangular(root, identity, upper=True).to(device)
        centre = similar.mean(0)
        for part in similar.split(_ROWS):
            part.copy_((part - centre) @ matrix)
        length = (similar.norm(dim=1).square().mean()).sqrt().clamp_min(1e-2)
        return similar.div_(length), matrix / length, -centre @ matrix / length

    def to(self, device: torch.device) -> Self:
        """It computes where its landmarks are, wherever the rows are."""
        moved: dict[str, Any] = {n: getattr(self, n).to(device) for n in _TENSORS}
        return replace(self, **moved)

    def _scaled(self, rows: Tensor) -> Tensor:
        scaled = (rows - self.centre) / self.scale
        return scaled.asinh_() if self.compressed else scaled

    def _raw(self, rows: Tensor) -> Tensor:
        if self.kind == "laplace":
            return torch.cdist(rows, self.landmarks, p=1)
        products = rows @ self.landmarks.T
        if self.kind == "linear":
            return products
        lengths = rows.square().sum(1, keepdim=True) + self.landmarks.square().sum(1)
        if self.kind == "tanimoto":
            return products / lengths.sub_(products).clamp_min_(1e-6)
        return lengths.sub_(products, alpha=2).clamp_min_(0)
