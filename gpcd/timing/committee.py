"""How a whole fit with the estimator's defaults grows with classes and with graphs."""

import warnings
from typing import Any

import torch

from gpcd.data import GraphDataset, noise
from gpcd.data.dataset import unknown_labels
from gpcd.estimators.graphs import PartialLabelClassifier
from gpcd.graphs import PackedGraphs
from gpcd.system.seeding import generator
from gpcd.timing.measure import seconds_and_peak

_NODES, _EPOCHS = 5, 3


def figures(device: torch.device) -> dict[str, float]:
    """Rings of five nodes with three votes each, for three epochs. Peaks are the process's."""
    _fit(50, 3, _EPOCHS, device)  # to warm up
    sizes = (2000, 1000), (2000, 10), (20000, 10)
    (many, peak), (small, _), (large, large_peak) = (_fit(*s, _EPOCHS, device) for s in sizes)
    return {
        "1000 classes, 2000 graphs: s": many,
        "1000 classes, 2000 graphs: peak GB": peak,
        "10 classes, 2000 graphs: s": small,
        "10 classes, 20,000 graphs: s": large,
        "10 classes, 20,000 graphs: peak GB": large_peak,
        "ratio of the times": large / small,
    }


def million(device: torch.device, graphs: int = 1_000_000) -> dict[str, float]:
    """One epoch on so many rings and on a tenth, with the cheap learner and all fold networks."""
    found = {}
    for count in (graphs // 10, graphs):
        measured = _fit(count, 10, 1, device, committee=["cheap", "network"])
        found[f"{count:,} graphs: s"], found[f"{count:,} graphs: peak GB"] = measured
    return found | {"ratio of the times": measured[0] / found[f"{graphs // 10:,} graphs: s"]}


def _fit(
    graphs: int, classes: int, epochs: int, device: torch.device, **settings: Any
) -> tuple[float, float]:
    data = _rings(graphs, classes)
    model = PartialLabelClassifier(epochs=epochs, device=device, **settings)
    with warnings.catch_warnings(action="ignore"):
        return seconds_and_peak(lambda: model.fit(data), device)


def _rings(graphs: int, classes: int) -> GraphDataset:
    random, y = generator(0), torch.arange(graphs) % classes
    centres = torch.randn(classes, 16, generator=random)[y].repeat_interleave(_NODES, 0)
    node = torch.arange(graphs * _NODES)
    edges = torch.stack([node, node - node % _NODES + (node + 1) % _NODES])
    packed = PackedGraphs.from_edges(
        centres + torch.randn(centres.shape, generator=random),
        torch.full((graphs,), _NODES),
        torch.cat([edges, edges.flip(0)], 1),
    )
    votes = noise.annotators(y, classes, random, accuracies=[0.8] * 3)
    return GraphDataset(packed, list(map(str, range(classes))), unknown_labels(graphs), votes)
