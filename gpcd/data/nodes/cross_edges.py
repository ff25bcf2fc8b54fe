"""The slides' stress test: edges between classes, added among a random half of the nodes."""

from dataclasses import replace

import torch
from torch import Tensor

from gpcd.data.dataset import UNKNOWN
from gpcd.data.nodes.dataset import NodeDataset
from gpcd.errors import UserError
from gpcd.system.seeding import generator


def add_cross_edges(dataset: NodeDataset, share: float, seed: int = 0) -> NodeDataset:
    """A copy with `share` times as many new undirected edges as it has pairs of neighbours.

    Each joins two labelled nodes of different classes that were not neighbours, drawn uniformly
    from one random half of the labelled nodes. In a weighted graph they get the mean weight.
    Like a noise generator, this reads the true label of every node.

    Args:
        dataset: The graph, with its true labels.
        share: How many edges to add, as a share of the existing ones.
        seed: Decides the random draws.
    """
    if share == 0:
        return dataset
    size, draws = len(dataset), generator(seed, "cross_edges")
    labelled = (dataset.y != UNKNOWN).nonzero().flatten()
    half = labelled[torch.randperm(len(labelled), generator=draws)[: len(labelled) // 2]]
    taken = _pair_keys(dataset.edge_index, size).unique()
    taken = taken[taken // size != taken % size]
    wanted, room = round(share * len(taken)), _free_pairs(dataset, half, taken)
    if wanted > room:
        raise UserError(
            f"cross_edges={share} asks for {wanted} new edges, but half of the labelled nodes "
            f"have room for {room} between classes. Lower cross_edges."
        )
    added = taken[:0]
    while (lacking := wanted - len(added)) > 0:
        ends = half[torch.randint(len(half), (2, 2 * wanted + 1024), generator=draws)]
        keys = _pair_keys(ends[:, dataset.y[ends[0]] != dataset.y[ends[1]]], size).unique()
        keys = keys[~torch.isin(keys, torch.cat([taken, added]))]
        added = torch.cat([added, keys[torch.randperm(len(keys), generator=draws)[:lacking]]])
    new = torch.stack([added // size, added % size])
    weight = dataset.edge_weight
    if weight is not None:
        weight = torch.cat([weight, weight.mean().expand(2 * wanted)])
    edges = torch.cat([dataset.edge_index, new, new.flip(0)], dim=1)
    return replace(dataset, edge_index=edges, edge_weight=weight)


def _pair_keys(edges: Tensor, size: int) -> Tensor:
    return torch.minimum(edges[0], edges[1]) * size + torch.maximum(edges[0], edges[1])


def _free_pairs(dataset: NodeDataset, half: Tensor, taken: Tensor) -> int:
    """How many pairs within `half` differ in class and are not yet neighbours."""
    sizes = torch.bincount(dataset.y[half])
    low, high = taken // len(dataset), taken % len(dataset)
    joined = torch.isin(low, half) & torch.isin(high, half) & (dataset.y[low] != dataset.y[high])
    return (len(half) ** 2 - int(sizes.square().sum())) // 2 - int(joined.sum())
