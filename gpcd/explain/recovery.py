"""How well an explanation finds nodes that are known to decide the class."""

import numpy as np
from torch import Tensor

from gpcd.errors import UserError


def causal_auc(scores: Tensor, causal: Tensor, node_ptr: Tensor) -> float:
    """The chance that a causal node outscores another node of its graph, averaged over graphs.

    This is each graph's ROC AUC: 0.5 is chance, and ties count half. Graphs in which all nodes
    are causal, or none is, have no AUC and do not count.

    Args:
        scores: `[N]`, such as `Evidence.strength`.
        causal: `[N]`, bool.
        node_ptr: `[G + 1]`, as in `Evidence`.
    """
    from scipy.stats import rankdata

    if not scores.shape == causal.shape == (int(node_ptr[-1]),):
        raise UserError(
            f"Give one score and one mark for each of the {int(node_ptr[-1])} nodes; got the "
            f"shapes {list(scores.shape)} and {list(causal.shape)}."
        )
    bounds, areas = node_ptr[1:-1].tolist(), []
    values, marks = (np.split(t.detach().cpu().numpy(), bounds) for t in (scores, causal.bool()))
    for value, mark in zip(values, marks, strict=True):
        hits, others = mark.sum(), (~mark).sum()
        if hits and others:
            areas.append((rankdata(value)[mark].mean() - (hits + 1) / 2) / others)
    if not areas:
        raise UserError("No graph has both causal and other nodes, so there is no AUC.")
    return float(np.mean(areas))
