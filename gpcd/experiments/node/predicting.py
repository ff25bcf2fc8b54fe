"""Applying a stored node classifier to a graph in files."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gpcd.data.files.nodes import read_new_nodes
from gpcd.data.listing import Listing
from gpcd.ensemble.sets import Conformal
from gpcd.members.committee import Own
from gpcd.model.nodes import Graph, StoredNodes, read_node_model
from gpcd.model.recognising import fitted_places


class NodePredictions(NamedTuple):
    """`probabilities` `[N, D]` for the nodes of the `listing`; the rest turns them into sets."""

    listing: Listing
    class_names: list[str]
    probabilities: Tensor
    conformal: Conformal | None
    apart: Tensor


def predict_nodes(
    run: str | Path,
    path: str | Path,
    same_nodes: bool | None = None,
    device: str = "auto",
    own: Own = Own(),
    **changes: Any,
) -> NodePredictions:
    """Label the graph at `path`, in which the model's labelled nodes are found by their ids.

    Those inform their neighbours, and are themselves predicted without their own labels. A model
    from Python or from a benchmark takes the columns in order, and knows its nodes as 0, 1, 2, ….

    Args:
        same_nodes: As for `NodeClassifier.predict_proba`.
        changes: Where these files must be read otherwise than the training data was.
    """
    state = read_node_model(run)
    model, about = StoredNodes.from_state(state, device, own), state["about"]
    names = list(map(str, about["classes"]))
    reader = about.get("reader") or {"kind": "numeric", "width": len(model.embedding.scale)}
    reader = {"weighted": about.get("weighted")} | reader
    new = read_new_nodes(path, reader, names, **changes)
    position = {name: node for node, name in enumerate(new.node_ids)}
    known = about.get("ids") or map(str, model.known.nodes.tolist())
    places = torch.tensor([position.get(name, -1) for name in known])
    model.check(graph := Graph(new.x, new.edge_index, new.edge_weight))
    places = fitted_places(model, about, new.x, places, same_nodes)
    if same_nodes is None and (lost := int((places < 0).sum())):
        warnings.warn(
            f"{lost} of the {len(places)} labelled nodes are no longer in {path}.",
            stacklevel=2,
        )
    probabilities, conformal = model.logits(graph, places).softmax(1), model.ensemble.conformal
    return NodePredictions(
        new.listing or Listing.of(new.node_ids),
        names,
        probabilities,
        conformal,
        graph.apart(places),
    )
