"""Call a user's model on a subset of the edges, whatever arguments it takes."""

import copy
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from .errors import CGIWarning
from .graph import edge_attributes

MaskedForward = Callable[[Tensor], Tensor]
"""Maps a bool `[E]` mask of the edges to keep to the model's output."""


def masked_forward(model: Any, data: Any) -> MaskedForward:
    """Bind `model` to a graph.

    A model with the method `masked_forward(x, edge_index, edge_weight)` does that itself, and
    can so do the work that needs no edges once.
    """
    if hasattr(model, "masked_forward"):
        return model.masked_forward(data.x, data.edge_index, data.edge_weight)
    attributes = edge_attributes(data)
    parameters = _parameters(model)
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    if len(positional) == len(parameters) == 1 or (positional and positional[0].name == "data"):
        return lambda keep: model(_subgraph(data, attributes, keep))
    names = _attribute_names(parameters, attributes)

    def forward(keep: Tensor) -> Tensor:
        keywords = {name: attributes[key][keep] for name, key in names.items()}
        return model(data.x, data.edge_index[:, keep], **keywords)

    return forward


def with_self_loops(data: Any) -> Any:
    """A shallow copy with a loop of weight 1 at each node that lacks one; other attributes 0."""
    source, target = data.edge_index
    lacking = torch.ones(len(data.x), dtype=torch.bool, device=source.device)
    lacking[source[source == target]] = False
    nodes = lacking.nonzero().flatten()
    looped = copy.copy(data)
    for key, value in edge_attributes(data).items():
        filling = value.new_full((len(nodes), *value.shape[1:]), int(key == "edge_weight"))
        looped[key] = torch.cat([value, filling])
    looped.edge_index = torch.cat([data.edge_index, nodes.expand(2, -1)], dim=1)
    return looped


def _parameters(model: Any) -> list[inspect.Parameter]:
    model = getattr(model, "_orig_mod", model)  # torch.compile hides the signature
    try:
        signature = inspect.signature(model.forward if isinstance(model, nn.Module) else model)
    except ValueError:  # TorchScript and built-in functions have none
        return []
    return list(signature.parameters.values())


def _attribute_names(
    parameters: list[inspect.Parameter], attributes: dict[str, Tensor]
) -> dict[str, str]:
    """For each parameter that takes an edge attribute, the attribute's key."""
    names = {p.name: p.name for p in parameters if p.name in attributes}
    spare = [key for key in ("edge_weight", "edge_attr") if key in attributes]
    if names or not spare:
        return names
    for p in parameters[2:3]:
        named = p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
        if named and (p.default is p.empty or ("weight" in p.name and "edge_weight" in spare)):
            return {p.name: spare[0]}
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        return {key: key for key in spare}
    warnings.warn(
        f"The graph has {spare[0]}, but the model has no parameter of that name, so it is called "
        f"without. If it needs it, wrap it: lambda x, edge_index, {spare[0]}: model(...).",
        CGIWarning,
        stacklevel=2,
    )
    return {}


def _subgraph(data: Any, attributes: dict[str, Tensor], keep: Tensor) -> Any:
    subgraph = copy.copy(data)
    subgraph.y = None
    subgraph.edge_index = data.edge_index[:, keep]
    for key, value in attributes.items():
        subgraph[key] = value[keep]
    return subgraph
