import math
from itertools import product

import networkx as nx
import pytest
import torch
import torch.nn.functional as F
from method_cases import (
    CANDIDATES,
    assert_distributions_on_candidates,
    batch_of,
    built,
    moved_by,
    train,
)

from gpcd.methods import PRISM, prism
from gpcd.methods.parts import spectra

INSIDE = torch.tensor([[1, 1, 0], [0, 1, 1], [0, 0, 1], [1, 1, 1]]).bool()


def cos(a, b):
    return float(F.cosine_similarity(a, b, 0))


def test_affinities_are_the_equations_written_out():
    torch.manual_seed(0)
    r, p = torch.randn(4, 3, 5), torch.randn(3, 5)
    spatial, spectral = torch.full((2, 4, 4), -torch.inf)
    for i, j, c in product(range(4), range(4), range(3)):
        if INSIDE[i, c] and INSIDE[j, c]:
            value = cos(r[i, c], r[j, c]) * cos((r[i, c] + r[j, c]) / 2, p[c])
            spatial[i, j] = max(spatial[i, j], value)
            spectral[i, j] = max(map(cos, r[i], r[j]))
    torch.testing.assert_close(prism.spatial_affinity(r, p, INSIDE), spatial)
    torch.testing.assert_close(prism.spectral_affinity(r, INSIDE), spectral)


def test_a_substructure_attends_within_its_graph():
    nodes, prototypes = 30 * torch.randn(5, 4), torch.randn(3, 4)
    found = prism.substructures(nodes, prototypes, batch_of(nx.path_graph(2), nx.path_graph(3)))
    expected = [(prototypes @ h.T).softmax(1) @ h for h in nodes.split([2, 3])]
    torch.testing.assert_close(found, torch.stack(expected), rtol=1e-4, atol=1e-3)


def test_links_skip_the_graph_itself_and_disjoint_sets():
    affinity = torch.tensor([[9, 1, 2], [1, 9, -torch.inf], [-torch.inf, -torch.inf, 9]])
    assert prism.strongest(affinity, 1).tolist() == [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    assert prism.strongest(affinity, 7).tolist() == [[0, 1, 1], [1, 0, 0], [0, 0, 0]]


def test_a_round_of_propagation_by_hand():
    labels, links = torch.tensor([[0.5, 0.5, 0], [0, 0.5, 0.5]]), torch.tensor([[0.0, 2], [0, 0]])
    expected = torch.tensor([[3 / 7, 4 / 7, 0], [0, 0.5, 0.5]])
    torch.testing.assert_close(prism.propagate(labels, links, INSIDE[:2], 0.75), expected)


@pytest.mark.parametrize("size", [1, 3, 20, 400])  # the last takes the sparse solver
def test_a_path_has_its_known_spectrum(size):
    adjacency = nx.to_scipy_sparse_array(nx.path_graph(size), dtype=float)
    values, vectors = spectra.low_spectrum(adjacency, 4)
    known = [1 - math.cos(math.pi * k / max(size - 1, 1)) if k < size else 0 for k in range(4)]
    assert values.tolist() == pytest.approx(known, abs=1e-6)
    assert vectors.square().mean(0).tolist() == pytest.approx([int(k < size) for k in range(4)])


def test_a_band_is_the_mean_of_an_mlp_over_its_own_graphs_eigenvector():
    method, loader, _ = built(PRISM)
    encoder, batch = method.spectral, next(iter(loader.shuffled()))
    encoder.prepare(loader)
    for size, bands in zip(batch.sizes, encoder(batch)[1], strict=True):
        path = nx.to_scipy_sparse_array(nx.path_graph(int(size)), dtype=float)
        values, vectors = spectra.low_spectrum(path, 4)
        angles = values[:, None] * torch.arange(1, 5)
        codes = encoder.frequency(torch.cat([angles.sin(), angles.cos()], 1))
        torch.testing.assert_close(bands, encoder.shared(vectors[:, :, None] * codes).mean(0))


def test_the_confidence_moves_after_the_warm_up_and_weights_the_likelihood():
    method, loader, batch = built(PRISM)
    start = method.targets.clone()
    train(method, loader, range(2))
    assert method.targets.equal(start)
    train(method, loader, [2])
    assert (method.targets != start).any(1).all()
    assert_distributions_on_candidates(method.targets)
    before, terms = method.prototypes, method.loss(batch)
    likelihood = (method(batch).softmax(1) * method.targets).sum(1)
    torch.testing.assert_close(terms["spatial"], -likelihood.log().mean())
    assert moved_by(terms["spectral"], method) == {"spectral", "spectral_head"}
    means = torch.stack([method.embed(batch)[members].mean(0) for members in CANDIDATES.T > 0])
    torch.testing.assert_close(method.prototypes, 0.9 * before + 0.1 * means)
