"""Training through `torch.compile`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from gpcd.graphs import GraphBatch, Loader
from gpcd.graphs.padding import Shape
from gpcd.methods import Method
from gpcd.nn.network import declared


class Compiled(NamedTuple):
    """A `function` to take the place of the one that `owner` has under this `name`."""

    owner: nn.Module
    name: str
    function: Callable[..., Any]


def compiled(method: Method, train: Loader) -> Compiled:
    """The whole loss where batches can be padded to one shape. Otherwise the encoder alone."""
    encoder = method.network.encoder
    tuned = declared(encoder, "on_batch")
    if tuned and method.merges_nodes and not method.network.aggregations:
        return Compiled(method, "loss", _padded_loss(method, train))
    function = torch.compile(tuned or encoder.forward, dynamic=True)
    return Compiled(encoder, "on_batch" if tuned else "forward", function)


def _padded_loss(method: Method, train: Loader) -> Callable[[GraphBatch], dict[str, Tensor]]:
    """On CUDA it replays CUDA graphs. A short or unusually large batch takes the eager path.

    All folds share what is compiled: they have one shape, and tables with a row for each training
    graph may have any length.
    """
    shape, mode = Shape.of(train), "reduce-overhead" if train.store.device.type == "cuda" else None
    eager = method.loss
    fast = torch.compile(eager, dynamic=False, mode=mode)

    def loss(batch: GraphBatch) -> dict[str, Tensor]:
        if not shape.holds(batch):
            return eager(batch)
        for table in tree_leaves([*vars(method).values()]):
            own = isinstance(table, Tensor) and not isinstance(table, nn.Parameter)
            if own and table.shape[:1] == train.graphs.shape:
                torch._dynamo.maybe_mark_dynamic(table, 0)
        batch = shape.pad(batch)
        _ = batch.ptr, batch.sizes, batch.adjacency.targets  # cached, which would end the trace
        with torch._dynamo.config.patch(force_parameter_static_shapes=False):
            return fast(batch)

    return loss


@contextmanager
def training_on(part: Compiled | None) -> Iterator[None]:
    """Within the block, the compiled function takes the place of the plain one."""
    if part is None:
        yield
        return
    vars(part.owner)[part.name] = part.function
    try:
        yield
    finally:
        del vars(part.owner)[part.name]
