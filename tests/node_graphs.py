"""Small graphs with planted classes."""

import torch
from torch_geometric.data import Data

from gpcd.data import noise


def planted(nodes=360, classes=3, signal=1.2, shift=0, good=3, junk=0, seed=0):
    """Each node has `good` edges to class y + `shift`, and `junk` to anywhere."""
    draws = torch.Generator().manual_seed(seed)
    y = torch.arange(nodes) % classes
    x = torch.randn(nodes, 8, generator=draws) + signal * torch.eye(8)[y]
    source = torch.arange(nodes).repeat(good + junk)
    target = torch.randint(nodes // classes, source.shape, generator=draws) * classes
    target += (y[source] + shift) % classes
    target[good * nodes :] = torch.randint(nodes, (junk * nodes,), generator=draws)
    edges = torch.stack([source, target])
    return Data(x=x, edge_index=torch.cat([edges, edges.flip(0)], dim=1)), y


def labelled(data, y, kind=noise.none, count=180, **settings):
    """The first `count` nodes get candidates."""
    given = {} if kind is noise.none else {"generator": torch.Generator().manual_seed(1)}
    data.candidates = kind(y, int(y.max()) + 1, **given, **settings)
    data.candidates[count:] = 0
    return data


def accuracy(labels, y, nodes=slice(180, None)):
    return float((torch.as_tensor(labels) == y)[nodes].float().mean())
