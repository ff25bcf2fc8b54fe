"""Choosing graphs to show, and explaining them."""

from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np
import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.explain.evidence import NodeEvidence, model_evidence
from gpcd.graphs import PackedGraphs
from gpcd.model.stored import Model
from gpcd.reporting.figures.examples import Example
from gpcd.reporting.figures.style import short
from gpcd.system.seeding import generator


def is_text(dataset: GraphDataset) -> bool:
    sentences = dataset.reader.get("kind") == "sentences" or dataset.source.get("kind") == "dig"
    return sentences and dataset.node_names is not None


def sampled(graphs: Tensor, count: int, draw: int = 0) -> Tensor:
    """At most `count` of them in a random order, which only the number of the `draw` changes."""
    return graphs[torch.randperm(len(graphs), generator=generator(draw, "examples"))[:count]]


def of_each_class(graphs: Tensor, predicted: Tensor, count: int, draw: int = 0) -> list[int]:
    """Random ones of `graphs`, of each class in turn. `predicted` covers the whole data set."""
    drawn = sampled(graphs, len(graphs), draw)
    classes = [drawn[predicted[drawn] == c][:count].tolist() for c in predicted[drawn].unique()]
    turns = [graph for graph in chain(*zip_longest(*classes)) if graph is not None]
    return sorted(turns[:count], key=lambda graph: int(predicted[graph]))


def explained(
    model: Model,
    dataset: GraphDataset,
    ready: PackedGraphs,
    graphs: Sequence[int],
    classes: Sequence[int] | None = None,
    focus: Sequence[int] | None = None,
) -> list[Example]:
    """Some graphs of a data set, with their evidence.

    Args:
        ready: All its graphs, with the network's input features.
        classes: For each graph, the class to explain; by default the predicted one.
        focus: For each graph, the node to mark; by default the causal ones, if they are known.
    """
    if not graphs:
        return []
    chosen, examples = torch.tensor(graphs), []
    subset = dataset.select(chosen)
    for place, evidence in enumerate(_evidence(model, ready.select(chosen))):
        one, predicted = subset.select(torch.tensor([place])), int(evidence.predicted)
        scores = evidence.scores[:, predicted if classes is None else classes[place]].numpy()
        node = None if focus is None else focus[place]
        causal = None if one.causal_nodes is None else one.causal_nodes.numpy()
        example = Example.of(
            _title(one, model.class_names, evidence.probabilities[0]),
            scores,
            one.graphs.edge_index().numpy(),
            one.node_names,
            is_text=is_text(one),
            marked=causal if node is None else np.arange(len(scores)) == node,
            places=_pixels(one),
            focus=node,
        )
        examples.append(example)
    return examples


def _evidence(model: Model, ready: PackedGraphs) -> NodeEvidence:
    """Without a network, no node has any."""
    if model.networks:
        return model_evidence(model, ready)
    probabilities = model.ensemble.logits(ready).softmax(1)
    scores, causes = (
        torch.zeros(len(ready.x), probabilities.size(1)),
        torch.full((len(ready.x),), -1),
    )
    return NodeEvidence(scores, causes, probabilities, ready.node_ptr, "saliency")


def _title(one: GraphDataset, names: Sequence[str], probabilities: Tensor) -> str:
    chance, predicted = float(probabilities.max()), short(names[int(probabilities.argmax())], 24)
    truth = f", true {short(names[int(one.y)], 24)}" if one.y >= 0 else ""
    return f"Graph {short(one.graph_ids[0], 24)}: predicted {predicted} at {chance:.0%}{truth}"


def _pixels(one: GraphDataset) -> np.ndarray | None:
    """The digits' nodes are named `row,column`."""
    if one.source.get("kind") != "digits" or one.node_names is None:
        return None
    return np.array([name.split(",")[::-1] for name in one.node_names], float)
