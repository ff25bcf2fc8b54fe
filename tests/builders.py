"""Small graphs, tasks and configs for the tests."""

from copy import deepcopy
from functools import cache

import torch
from hydra import compose, initialize_config_module
from torch_geometric.data import Data

from gpcd.commands.plain import to_plain
from gpcd.data import GraphDataset
from gpcd.experiments.graph.run import plan_run
from gpcd.graphs import GraphStore, Loader, pack

CPU = torch.device("cpu")


def easy_graphs(count=120, classes=3, seed=0):
    """Paths of 1 to 8 nodes with 6 features, of which the one for the class stands out."""
    random = torch.Generator().manual_seed(seed)
    graphs = []
    for i in range(count):
        size, y = int(torch.randint(1, 9, (), generator=random)), i % classes
        x = 0.3 * torch.randn(size, 6, generator=random)
        x[:, y] += 2
        path = torch.stack([torch.arange(size - 1), torch.arange(1, size)])
        graphs.append(Data(x=x, edge_index=torch.cat([path, path.flip(0)], 1), y=torch.tensor([y])))
    return graphs


def load_easy(count: int = 120, classes: int = 3) -> GraphDataset:
    graphs = easy_graphs(count, classes)
    y = torch.cat([graph.y for graph in graphs])
    return GraphDataset(pack(graphs), list("abcdef"[:classes]), y)


EASY = (
    "dataset=digits",
    "dataset._target_=builders.load_easy",
    "dataset.name=easy",
    "trainer.progress=false",
    "device=cpu",
)


def config_of(*overrides):
    with initialize_config_module("gpcd.configs", version_base="1.3"):
        return to_plain(compose("train", list(overrides)))


_composed = cache(config_of)


def easy_run(folder, *overrides):
    """A planned run on the easy graphs, with a narrow encoder unless another is named."""
    narrow = [] if any(o.startswith("encoder") for o in overrides) else ["encoder.widths=[16,16]"]
    return plan_run(deepcopy(_composed(*EASY, *narrow, *overrides)) | {"out": str(folder)})


def loader_of(graphs, candidates, device=CPU, batch_size=32, merge_depth=None):
    store = GraphStore(pack(graphs), device, merge_depth)
    return Loader(store, torch.arange(len(graphs)), candidates, batch_size)
