"""A small graph on which neighbours often mislead, and models for it."""

from functools import cache

import torch
from torch_geometric.data import Data

from gpcd.cgi import APPNP, intervene, train_model
from gpcd.data.nodes import NodeDataset

CLASSES = 3


def noisy_graph(nodes=450, seed=0):
    """Half of the nodes have neighbours of their own class, and the others random ones."""
    draws = torch.Generator().manual_seed(seed)
    y = torch.arange(nodes) % CLASSES
    x = torch.randn(nodes, 8, generator=draws) + 1.5 * torch.eye(8)[y]
    source = torch.arange(nodes).repeat(3)
    target = torch.randint(nodes // CLASSES, source.shape, generator=draws) * CLASSES
    anywhere = torch.randint(CLASSES, source.shape, generator=draws)
    target += torch.where(source < nodes // 2, y[source], anywhere)
    edges = torch.stack([source, target])[:, source != target]
    part = torch.randperm(nodes, generator=draws) * 10 // nodes
    return Data(
        x=x,
        y=y,
        edge_index=torch.cat([edges, edges.flip(0)], dim=1).unique(dim=1),
        train_mask=part < 2,
        val_mask=(part >= 2) & (part < 6),
        test_mask=part >= 6,
    )


def train(data, mask):
    return train_model(lambda: APPNP(8, CLASSES, hidden=8), data, mask, epochs=30, lr=0.05)


@cache
def trained():
    data = noisy_graph()
    return train(data, data.train_mask)


@cache
def evidence():
    return intervene(trained(), noisy_graph(), samples=10)


def load_noisy(unknown: int = 0, given: str = "") -> NodeDataset:
    """The same graph as a user's data set. `given` names the parts of its own split, if any."""
    data = noisy_graph()
    splits = torch.full((450,), -1)
    for part, name in enumerate(("train", "val", "test")):
        if name in given:
            splits[data[f"{name}_mask"]] = part
    if "shuffled" in given:
        data.y[data.test_mask] = data.y[data.test_mask].flip(0)
    data.y[:unknown] = -1
    return NodeDataset(
        x=data.x,
        edge_index=data.edge_index,
        y=data.y,
        class_names=["NA", "=1+1", "négatif"],
        edge_weight=1 + data.edge_index.sum(0) % 2 / 2,
        splits=splits if given else None,
        ids=[f"{node:03}" for node in range(450)],
    )
