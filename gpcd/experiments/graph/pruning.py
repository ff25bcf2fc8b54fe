"""The oracle of the paper's Figure 1: training graphs cut down to their causal nodes."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gpcd.data.dataset import TRAIN
from gpcd.experiments.graph.data import RunData, clean_fit, require_truth
from gpcd.graphs import GraphStore, Loader, PackedGraphs


def pruned(data: RunData, seed: int, device: torch.device) -> PackedGraphs:
    """All graphs, with only the training ones pruned.

    The causal nodes are the data set's own where it knows them. Otherwise they are the nodes
    without which a model trained on true labels is less sure of the true class.
    """
    graphs, keep = data.graphs, data.dataset.causal_nodes
    if keep is None:
        require_truth(data.dataset, data.splits, "oracle=prune")
        keep = _helpful_nodes(data, seed, device)
    return graphs.keep_nodes(keep | (data.splits != TRAIN)[graphs.graph_of_node])


@torch.no_grad()
def _helpful_nodes(data: RunData, seed: int, device: torch.device) -> Tensor:
    """Granger's test at the readout: does leaving a node out of the mean raise the loss?"""
    with torch.enable_grad():
        network = clean_fit(data.dataset, data.graphs, data.splits, seed, device).method.network
    train = (data.splits == TRAIN).nonzero().flatten()
    y, gains = data.dataset.y[train].to(device), []
    for batch in Loader(GraphStore(data.graphs, device), train, data.candidates[train]):
        nodes, graph, target = network.nodes(batch), batch.batch, y[batch.sample_id]
        others = (batch.pool(nodes, "sum")[graph] - nodes) / (
            batch.sizes[graph, None] - 1
        ).clamp_min(1)
        loss = F.cross_entropy(network.head(batch.pool(nodes)), target, reduction="none")
        gain = F.cross_entropy(network.head(others), target[graph], reduction="none") - loss[graph]
        gains.append((gain > 0) | (gain == batch.pool(gain[:, None], "max")[graph, 0]))
    keep = torch.ones(len(data.graphs.x), dtype=torch.bool)
    return keep.index_put_((data.graphs.nodes_of(train),), torch.cat(gains).cpu())
