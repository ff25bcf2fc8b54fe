"""The category transition matrix, and the seven factors of the published choice model."""

import numpy as np
import scipy.sparse

from .intervention import Evidence
from .neighbourhood import Array, Neighbourhood

FACTORS = ("v[z]", "ŷ[z]", "ŷˢ[zˢ]", "T[z,z]", "T[zˢ,zˢ]", "T[z,zˢ]", "T[zˢ,z]")


def transition_matrix(neighbourhood: Neighbourhood, classes: Array, num_classes: int) -> Array:
    """T `[C, C]`: T[a, b] is the share of class a's neighbours that are in class b.

    Each count starts at 1, so every row sums to 1 and no entry is 0.
    """
    edges = neighbourhood.plain.tocoo()
    entries = (edges.data.astype(np.float64), (classes[edges.row], classes[edges.col]))
    counts = scipy.sparse.coo_array(entries, shape=(num_classes, num_classes)).toarray() + 1
    return counts / counts.sum(1, keepdims=True)


def seven_factors(evidence: Evidence, transition: Array) -> Array:
    """`[N, 7]`, in the order of `FACTORS`, with z = argmax ŷ and zˢ = argmax ŷˢ."""
    original, isolated = evidence.original.numpy(), evidence.isolated.numpy()
    z, zs = original.argmax(1), isolated.argmax(1)
    confidence = [evidence.uncertainty.numpy(), original.max(1), isolated.max(1)]
    shares = [transition[z, z], transition[zs, zs], transition[z, zs], transition[zs, z]]
    return np.stack([*confidence, *shares], axis=1)
