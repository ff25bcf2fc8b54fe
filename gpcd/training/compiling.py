"""A method's loss through `torch.compile`, on batches of one shape."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from gpcd.errors import UserError
from gpcd.graphs import GraphBatch, Loader
from gpcd.graphs.padding import Shape
from gpcd.methods import Method
from gpcd.nn.network import declared

Loss = Callable[[GraphBatch], dict[str, Tensor]]


def compiled_loss(method: Method, train: Loader) -> Loss:
    """On CUDA it replays CUDA graphs. A short or unusually large batch takes the eager path."""
    if not method.merges_nodes or not declared(method.network.encoder, "on_batch"):
        raise UserError(
            "trainer.compile=true needs encoder=arma, residual or gine, and a method that neither "
            "reads nor changes edges, such as cc, gpcd or gpcd_plus."
        )
    shape, mode = Shape.of(train), "reduce-overhead" if train.store.device.type == "cuda" else None
    eager = method.loss
    fast = torch.compile(eager, dynamic=False, mode=mode)

    def loss(batch: GraphBatch) -> dict[str, Tensor]:
        if not shape.holds(batch):
            return eager(batch)
        batch = shape.pad(batch)
        _ = batch.ptr, batch.sizes, batch.adjacency.targets  # cached, which would end the trace
        return fast(batch)

    return loss


@contextmanager
def training_on(method: Method, loss: Loss | None) -> Iterator[None]:
    """Within the block, `loss` takes the place of the method's own."""
    if loss is None:
        yield
        return
    vars(method)["loss"] = loss
    try:
        yield
    finally:
        del vars(method)["loss"]
