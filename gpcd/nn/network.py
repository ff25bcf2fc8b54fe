"""The graph classifier that all methods share: any encoder, a readout and a head."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gpcd.errors import UserError
from gpcd.graphs.batch import GraphBatch, Pooling
from gpcd.nn.calling import Calling, parameters_of
from gpcd.nn.readout import aggregate, width_after

ReadoutPart = Pooling | Callable[[int], nn.Module]
CALLING, _USUAL = "gpcd_calling", Calling()  # an encoder's attribute, and its default
_NORMS = "torch_geometric.nn.norm."


def declared(encoder: nn.Module, capability: str) -> Any:
    """What the encoder's own class declares, or None. A subclass may compute something else."""
    return getattr(encoder, capability) if capability in vars(type(encoder)) else None


def reads_edge_features(encoder: Any) -> bool:
    """What a module or class declares, as PyG's do; else whether `forward` can get `edge_attr`."""
    if (stated := getattr(encoder, "supports_edge_attr", None)) is not None:
        return bool(stated)
    kind: Any = encoder if isinstance(encoder, type) else type(encoder)
    names = parameters_of(kind.forward)
    return "edge_attr" in names or "data" in names


def encode(encoder: nn.Module, batch: GraphBatch) -> Tensor:
    """Node embeddings `[N, width]`: by the encoder's `on_batch`, or else by its `Calling`."""
    if tuned := declared(encoder, "on_batch"):
        return tuned(batch)
    with _masked_messages(encoder, batch), _norms_by_graph(encoder, batch):
        return getattr(encoder, CALLING, _USUAL).call(encoder, batch, reads_edge_features(encoder))


@contextmanager
def _masked_messages(encoder: nn.Module, batch: GraphBatch) -> Iterator[None]:
    if batch.edge_mask is None:
        yield
        return
    from torch_geometric.explain.algorithm.utils import clear_masks, set_masks

    set_masks(encoder, batch.edge_mask, batch.edge_index, apply_sigmoid=False)
    try:
        yield
    finally:
        clear_masks(encoder)


@contextmanager
def _norms_by_graph(encoder: nn.Module, batch: GraphBatch) -> Iterator[None]:
    """Give `batch` to PyG's norms that do not get it, such as those inside its own GIN's layers.

    Without it they take the whole batch for one graph.
    """

    def supply(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        x, own = (*args, kwargs.get("batch"))[:2] if args else (None, None)
        if x is None or own is not None or len(x) != len(batch.x):
            return None
        return (x, batch.batch), {}

    with ExitStack() as hooks:
        for module in encoder.modules():
            kind = type(module)
            if kind.__module__.startswith(_NORMS) and "batch" in parameters_of(kind.forward):
                hooks.enter_context(module.register_forward_pre_hook(supply, with_kwargs=True))
        yield


def width_of(encoder: nn.Module) -> int:
    width: Any = getattr(encoder, CALLING, _USUAL).width or getattr(encoder, "out_channels", None)
    if not isinstance(width, int):
        raise UserError(
            f"The encoder {type(encoder).__name__} must state the width of its output in an "
            "`out_channels` attribute."
        )
    return width


def mlp(in_channels: int, out_channels: int, hidden: int = 256) -> nn.Sequential:
    """The two-layer head."""
    return nn.Sequential(nn.Linear(in_channels, hidden), nn.ReLU(), nn.Linear(hidden, out_channels))


class Network(nn.Module):
    """f(G) = head(readout(ψ(G))). The readout concatenates its parts.

    Args:
        encoder: ψ, a module that embeds nodes.
        num_classes: D.
        readout: Poolings, and functions from ψ's width to one of PyG's aggregations.

    Attributes:
        node_width: The width of ψ's output.
        graph_width: The width of the readout.
    """

    def __init__(
        self, encoder: nn.Module, num_classes: int, readout: Sequence[ReadoutPart] = ("mean",)
    ) -> None:
        super().__init__()
        self.encoder, self.node_width = encoder, width_of(encoder)
        self.poolings = [how for how in readout if not callable(how)]
        self.aggregations = nn.ModuleList(how(self.node_width) for how in readout if callable(how))
        others = sum(width_after(module, self.node_width) for module in self.aggregations)
        self.graph_width = self.node_width * len(self.poolings) + others
        self.head = mlp(self.graph_width, num_classes)

    def nodes(self, batch: GraphBatch) -> Tensor:
        """ψ(G), `[N, node_width]`."""
        return encode(self.encoder, batch)

    def readout(self, nodes: Tensor, batch: GraphBatch) -> Tensor:
        """`[B, graph_width]`."""
        pooled = [batch.pool(nodes, how) for how in self.poolings]
        pooled += [aggregate(module, nodes, batch) for module in self.aggregations]
        return pooled[0] if len(pooled) == 1 else torch.cat(pooled, 1)

    def embed(self, batch: GraphBatch) -> Tensor:
        """The graph features that the head reads, `[B, graph_width]`."""
        return self.readout(self.nodes(batch), batch)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Logits `[B, D]`."""
        return self.head(self.embed(batch))
