"""Full-batch training of a node classifier."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .calling import masked_forward
from .errors import CGIError
from .graph import as_mask, check_graph, read_labels, read_rows
from .guard import preserved_random_state, seed_torch
from .models import NodeModel
from .sparse import Propagator, compact_features


def train_model(
    build: Callable[[], nn.Module],
    data: Any,
    mask: Any,
    *,
    epochs: int = 200,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    seed: int = 0,
    posteriors: Any = None,
    validation_mask: Any = None,
) -> nn.Module:
    """Train `build()` with Adam on the labels in `mask`, on the device of `data`.

    Args:
        build: Returns a new, untrained model: a built-in one, or any module from
            `(x, edge_index)` or a `Data` to logits.
        data: The graph, with `x`, `edge_index`, `y` and optionally `edge_weight`.
        mask: The training nodes, as a bool mask or a list.
        epochs: The number of full-batch steps. All of them are taken.
        lr: Adam's learning rate.
        weight_decay: Adam's L2 penalty.
        seed: Decides the initial weights and the dropout. The global random state is kept.
        posteriors: `[N, C]`, to stand in for `data.y`. Their rows are scaled to sum to 1.
        validation_mask: If given, the first epoch with the highest accuracy on these nodes is
            kept. By default the last epoch is, so that held-out nodes stay wholly unseen until
            a chooser learns from them.

    Returns:
        The model, in evaluation mode.
    """
    check_graph(data)
    mask, device = as_mask(mask, data, "mask"), data.x.device
    if not mask.any():
        raise CGIError("The training mask is empty. Mark at least one labelled node.")
    validation = as_mask(validation_mask, data, "validation_mask")
    if validation_mask is not None and (not validation.any() or (validation & mask).any()):
        raise CGIError("To choose the epoch, mark validation nodes that are not training nodes.")
    nodes, held_out = (each.nonzero().flatten().to(device) for each in (mask, validation))
    best, kept = -1.0, None
    with preserved_random_state(device), torch.enable_grad():
        seed_torch(seed, device)
        model = build().to(device)
        forward = _bound(model, data)
        optimiser = torch.optim.Adam(model.parameters(), lr, weight_decay=weight_decay, fused=True)
        for epoch in range(epochs):
            model.train()
            logits = forward()
            if epoch == 0:
                targets = _targets(data, mask, posteriors, logits.size(1))
                answers = _targets(data, validation, posteriors, logits.size(1))
            loss = torch.nn.functional.cross_entropy(logits[nodes], targets)
            if not loss.isfinite():
                raise CGIError(
                    f"The loss became {loss.item()} in epoch {epoch + 1}. Lower the learning rate, "
                    "and check that the features are finite and of moderate size."
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if len(held_out):
                with torch.no_grad():
                    model.eval()
                    logits = forward()
                if (hits := _hits(logits[held_out].argmax(1), answers)) > best:
                    best, kept = hits, copy.deepcopy(model.state_dict())
    if kept is not None:
        model.load_state_dict(kept)
    optimiser.zero_grad()
    return model.eval()


def _bound(model: nn.Module, data: Any) -> Callable[[], Tensor]:
    if not isinstance(model, NodeModel):
        every = torch.ones_like(data.edge_index[0], dtype=torch.bool)
        return partial(masked_forward(model, data), every)
    features = compact_features(data.x)
    adjacency = Propagator(data.edge_index, data.edge_weight, len(data.x))
    return lambda: model.propagate(model.transform(features), adjacency)


def _targets(data: Any, mask: Tensor, posteriors: Any, classes: int) -> Tensor:
    """The labels `[n]` of the nodes in `mask`, or their posteriors `[n, C]`."""
    if posteriors is None:
        return read_labels(data, mask, classes)[mask].to(data.x.device)
    return read_rows(posteriors, "posteriors", mask, classes)[mask].to(data.x.device)


def _hits(predicted: Tensor, targets: Tensor) -> float:
    """How many predictions are right, or are expected to be under the posteriors."""
    right = predicted == targets if targets.dim() == 1 else targets.gather(1, predicted[:, None])
    return float(right.sum())
