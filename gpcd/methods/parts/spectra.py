"""The low end of each graph's Laplacian spectrum, and PRISM's encoder of it."""

from itertools import pairwise
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.csgraph
import scipy.sparse.linalg
import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.nn.network import mlp

_MOST_DENSE_NODES = 300  # above this, a sparse solver is the faster
_HARMONICS = 4


def low_spectrum(adjacency: Any, bands: int) -> tuple[Tensor, Tensor]:
    """The `bands` smallest eigenvalues `[T]` of one graph's normalised Laplacian, and `√n |u|`.

    An eigenvector's sign is arbitrary, so it is dropped; `√n` makes its entries `[n, T]` about 1
    in a graph of any size. Edges count in both directions. A graph of under T nodes gets zeros.

    Args:
        adjacency: A SciPy sparse array `[n, n]`.
    """
    size = adjacency.shape[0]
    count = min(size, bands)
    if size <= max(_MOST_DENSE_NODES, bands):
        dense = adjacency.toarray()
        laplacian = scipy.sparse.csgraph.laplacian(dense + dense.T, normed=True)
        low, basis = scipy.linalg.eigh(laplacian, subset_by_index=[0, count - 1])
    else:
        laplacian = scipy.sparse.csgraph.laplacian(adjacency + adjacency.T, normed=True)
        start = np.random.default_rng(0).random(size)
        low, basis = scipy.sparse.linalg.eigsh(laplacian.tocsc(), count, sigma=-0.01, v0=start)
    values, vectors = torch.zeros(bands), torch.zeros(size, bands)
    values[:count] = torch.from_numpy(np.sort(low))
    vectors[:, :count] = torch.from_numpy(np.abs(basis[:, low.argsort()]) * size**0.5)
    return values, vectors


class SpectralEncoder(nn.Module):
    """Embeds each of a training graph's T lowest frequency bands, and mixes them by attention.

    Band p is `z_p = mean_v MLP(u_p[v] ρ(λ_p))`, with `ρ(λ) = [sin kλ, cos kλ]_k W`. The mix is
    `Σ_p α_p z_p`, with `α = softmax(aᵀ ReLU(W z_p))`. Node features are not read.
    """

    values: Tensor
    vectors: Tensor
    first_row: Tensor

    def __init__(self, bands: int, width: int) -> None:
        super().__init__()
        self.bands = bands
        self.frequency = nn.Linear(2 * _HARMONICS, width, bias=False)
        self.shared, self.attention = mlp(width, width, width), mlp(width, 1, width)
        for name in ("values", "vectors", "first_row"):
            self.register_buffer(name, torch.zeros(0), persistent=False)

    def prepare(self, loader: Loader) -> None:
        """Decompose the training graphs, on the CPU, unless that has been done."""
        if len(self.values):
            return
        spectra = []
        for batch in loader:
            source, target = batch.edge_index.cpu().numpy()
            given = batch.edge_weight
            weight = np.ones(len(source)) if given is None else given.double().cpu().numpy()
            matrix = scipy.sparse.csr_array((weight, (target, source)), shape=[len(batch.x)] * 2)
            bounds = pairwise(batch.ptr.tolist())
            spectra += [low_spectrum(matrix[a:b, a:b], self.bands) for a, b in bounds]
        values, vectors = zip(*spectra, strict=True)
        sizes, device = torch.tensor([len(rows) for rows in vectors]), loader.store.device
        self.values, self.vectors = torch.stack(values).to(device), torch.cat(vectors).to(device)
        self.first_row = (sizes.cumsum(0) - sizes).to(device)

    def forward(self, batch: GraphBatch) -> tuple[Tensor, Tensor]:
        """The mix `[B, width]` and the bands `[B, T, width]`, for a batch of training graphs."""
        device = batch.x.device
        shift = self.first_row[batch.sample_id] - batch.ptr[:-1]
        vectors = self.vectors[torch.arange(len(batch.x), device=device) + shift[batch.batch]]
        angles = self.values[batch.sample_id, :, None] * torch.arange(
            1, _HARMONICS + 1, device=device
        )
        codes = self.frequency(torch.cat([angles.sin(), angles.cos()], 2))
        # The MLP's first product commutes with scaling by u, and its last with the mean.
        first, activation, last = self.shared
        signals = (codes @ first.weight.T).index_select(0, batch.batch) * vectors[:, :, None]
        hidden = batch.pool(activation(signals + first.bias).flatten(1))
        bands = last(hidden.unflatten(1, (self.bands, -1)))
        return (self.attention(bands).softmax(1) * bands).sum(1), bands
