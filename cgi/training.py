"""Full-batch training of the built-in models."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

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
    candidates: Any = None,
) -> NodeModel:
    """Train `build()` with Adam on the labels in `mask`, on the device of `data`.

    There is no early stopping, so held-out nodes stay unseen until a chooser learns from them.
    `seed` decides the initial weights and the dropout; the global random state is kept.
    Returns the model in evaluation mode.

    Either of two `[N, C]` arrays may stand in for `data.y`. The loss is the cross-entropy with
    `posteriors`, or −log Σ_c s_c p_c for the shares s of the votes in `candidates`.
    """
    check_graph(data)
    mask, device = as_mask(mask, data, "mask"), data.x.device
    if not mask.any():
        raise CGIError("The training mask is empty. Mark at least one labelled node.")
    if posteriors is not None and candidates is not None:
        raise CGIError("Pass either posteriors or candidates, not both.")
    features = compact_features(data.x)
    adjacency = Propagator(data.edge_index, data.edge_weight, len(mask))
    nodes = mask.nonzero().flatten().to(device)
    with preserved_random_state(device), torch.enable_grad():
        seed_torch(seed, device)
        model = build().to(device).train()
        optimiser = torch.optim.Adam(model.parameters(), lr, weight_decay=weight_decay, fused=True)
        for epoch in range(epochs):
            logits = model.propagate(model.transform(features), adjacency)
            if epoch == 0:
                criterion = _criterion(data, mask, logits.size(1), posteriors, candidates)
            loss = criterion(logits[nodes])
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


def _criterion(
    data: Any, mask: Tensor, classes: int, posteriors: Any, candidates: Any
) -> Callable[[Tensor], Tensor]:
    """The loss, as a function of the logits of the nodes in `mask`."""
    if candidates is not None:
        shares = read_rows(candidates, "candidates", mask, classes)[mask].log().to(data.x.device)
        return lambda logits: -(logits.log_softmax(1) + shares).logsumexp(1).mean()
    if posteriors is None:
        targets = read_labels(data, mask, classes)[mask].to(data.x.device)
    else:
        targets = read_rows(posteriors, "posteriors", mask, classes)[mask].to(data.x.device)
    return lambda logits: torch.nn.functional.cross_entropy(logits, targets)
