"""Full-batch training of the built-in models."""

from collections.abc import Callable
from typing import Any

import torch

from .errors import CGIError
from .graph import as_mask, check_graph, read_labels, read_rows
from .guard import preserved_random_state, seed_torch
from .models import NodeModel
from .sparse import Propagator, compact_features


def train_model(
    build: Callable[[], NodeModel],
    data: Any,
    mask: Any,
    *,
    epochs: int = 200,
    lr: float = 0.01,
    weight_decay: float = 5e-4,
    seed: int = 0,
    posteriors: Any = None,
) -> NodeModel:
    """Train `build()` with Adam on the labels in `mask`, on the device of `data`.

    There is no early stopping, so held-out nodes stay unseen until a chooser learns from them.
    `seed` decides the initial weights and the dropout; the global random state is kept.
    Returns the model in evaluation mode.
    `posteriors` `[N, C]` may stand in for `data.y`; their rows are scaled to sum to 1.
    """
    check_graph(data)
    mask, device = as_mask(mask, data, "mask"), data.x.device
    if not mask.any():
        raise CGIError("The training mask is empty. Mark at least one labelled node.")
    features = compact_features(data.x)
    adjacency = Propagator(data.edge_index, data.edge_weight, len(mask))
    nodes = mask.nonzero().flatten().to(device)
    with preserved_random_state(device), torch.enable_grad():
        seed_torch(seed, device)
        model = build().to(device).train()
        optimiser = torch.optim.Adam(model.parameters(), lr, weight_decay=weight_decay, fused=True)
        for epoch in range(epochs):
            logits = model.propagate(model.transform(features), adjacency)
            if epoch == 0 and posteriors is None:
                targets = read_labels(data, mask, logits.size(1))[mask].to(device)
            elif epoch == 0:
                targets = read_rows(posteriors, "posteriors", mask, logits.size(1))[mask].to(device)
            loss = torch.nn.functional.cross_entropy(logits[nodes], targets)
            if not loss.isfinite():
                raise CGIError(
                    f"The loss became {loss.item()} in epoch {epoch + 1}. Lower the learning rate, "
                    "and check that the features are finite and of moderate size."
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    optimiser.zero_grad()
    return model.eval()
