"""Built-in node classifiers. Each splits into a part that needs no edges and one that does."""

from collections.abc import Callable
from typing import Annotated

import torch
from annotated_types import Ge, Le, Lt
from torch import Tensor, nn
from torch.nn import functional

from .errors import CGIError
from .sparse import Propagator, SparseMatrix, compact_features

Features = Tensor | SparseMatrix
Count = Annotated[int, Ge(1)]
Rate = Annotated[float, Ge(0), Lt(1)]


class Dropout(nn.Module):
    """Dropout that spends 16 random bits per entry, and on a sparse matrix skips the zeros."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        if not 0 <= rate < 1:
            raise CGIError(f"dropout must be at least 0 and below 1, not {rate!r}.")
        self.dropped = min(round(rate * 2**16), 2**16 - 1)

    def forward(self, x: Features) -> Features:
        if not self.training or self.dropped == 0:
            return x
        if isinstance(x, SparseMatrix):
            return SparseMatrix(x.pattern, self._scales(x.values).mul_(x.values))
        return x * self._scales(x)

    def _scales(self, x: Tensor) -> Tensor:
        words = x.new_empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: x.numel()].view(x.shape).float()
        return draws.ge_(self.dropped - 2**15).mul_(2**16 / (2**16 - self.dropped)).to(x.dtype)


class InputLinear(nn.Module):
    """xW + b for dense or sparse x, initialised like `nn.Linear`."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        bound = in_channels**-0.5
        self.weight = nn.Parameter(torch.empty(in_channels, out_channels).uniform_(-bound, bound))
        self.bias = (
            nn.Parameter(torch.empty(out_channels).uniform_(-bound, bound)) if bias else None
        )

    def forward(self, x: Features) -> Tensor:
        if isinstance(x, Tensor) and x.layout != torch.strided:
            x = compact_features(x)
        product = x @ self.weight
        return product if self.bias is None else product.add_(self.bias)


class NodeModel(nn.Module):
    """`(x, edge_index, edge_weight=None) -> logits`, as `propagate(transform(x), adjacency)`.

    Every model starts with dropout and a linear layer of `width` outputs, which exploit sparse
    features. Edge weights are constants: no gradient reaches them.

    Args:
        in_channels: The number of features of a node.
        width: The width of the first linear map.
        dropout: The share of the inputs of a layer that training drops.
        bias: Whether that map has a bias.
    """

    def __init__(self, in_channels: int, width: int, dropout: float, bias: bool = True) -> None:
        super().__init__()
        self.dropout = Dropout(dropout)
        self.first = InputLinear(in_channels, width, bias)

    def transform(self, x: Features) -> Tensor:
        """Everything that can be computed before the first look at the edges."""
        return self.first(self.dropout(x))

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        """The rest, which ends in logits `[N, C]`."""
        raise NotImplementedError

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        return self.propagate(self.transform(x), Propagator(edge_index, edge_weight, len(x)))

    def masked_forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> Callable[[Tensor], Tensor]:
        """A function from a mask of edges to logits, which transforms and sorts only once."""
        h, adjacency = self.transform(x), Propagator(edge_index, edge_weight, len(x))
        return lambda keep: self.propagate(h, adjacency.masked(keep))


class MLP(NodeModel):
    """Two layers that ignore the edges.

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
    """

    def __init__(
        self, in_channels: int, num_classes: int, hidden: Count = 64, dropout: Rate = 0.5
    ) -> None:
        super().__init__(in_channels, hidden, dropout)
        self.second = nn.Linear(hidden, num_classes)

    def transform(self, x: Features) -> Tensor:
        return self.second(self.dropout(super().transform(x).relu_()))

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        return h


class APPNP(MLP):
    """Z ← (1 − α) Â Z + α H for `steps` steps from Z = H = MLP(x) (Gasteiger et al. 2019).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
        steps: How often the predictions are propagated.
        teleport: α, the share of a node's own prediction in each step.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden: Count = 64,
        dropout: Rate = 0.5,
        steps: Count = 10,
        teleport: Annotated[float, Ge(0), Le(1)] = 0.1,
    ) -> None:
        super().__init__(in_channels, num_classes, hidden, dropout)
        self.steps, self.teleport = steps, teleport

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        z = h
        for _ in range(self.steps):
            z = torch.lerp(adjacency.symmetric @ z, h, self.teleport)
        return z


class DAGNN(MLP):
    """Σ_k σ(Z_k s) Z_k over Z_k = Â^k MLP(x), k = 0 … `steps` (Liu et al. 2020).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
        steps: How often the predictions are propagated.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden: Count = 64,
        dropout: Rate = 0.5,
        steps: Count = 10,
    ) -> None:
        super().__init__(in_channels, num_classes, hidden, dropout)
        self.steps, self.gate = steps, nn.Linear(num_classes, 1)

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        total = self.gate(h).sigmoid() * h
        for _ in range(self.steps):
            h = adjacency.symmetric @ h
            total = total + self.gate(h).sigmoid() * h
        return total


class GCN(NodeModel):
    """Â ReLU(Â X W₁ + b₁) W₂ + b₂ (Kipf and Welling 2017).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
    """

    def __init__(
        self, in_channels: int, num_classes: int, hidden: Count = 64, dropout: Rate = 0.5
    ) -> None:
        super().__init__(in_channels, hidden, dropout, bias=False)
        self.second = nn.Linear(hidden, num_classes, bias=False)
        self.first_bias = nn.Parameter(torch.zeros(hidden))
        self.second_bias = nn.Parameter(torch.zeros(num_classes))

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        h = (adjacency.symmetric @ h + self.first_bias).relu()
        return adjacency.symmetric @ self.second(self.dropout(h)) + self.second_bias


class SAGE(NodeModel):
    """Two layers of h ← h W + mean over neighbours of h W′ (Hamilton et al. 2017).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
    """

    def __init__(
        self, in_channels: int, num_classes: int, hidden: Count = 64, dropout: Rate = 0.5
    ) -> None:
        super().__init__(in_channels, 2 * hidden, dropout)
        self.second = nn.Linear(hidden, 2 * num_classes)

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        own, sent = h.chunk(2, dim=1)
        h = (own + adjacency.mean @ sent).relu()
        own, sent = self.second(self.dropout(h)).chunk(2, dim=1)
        return own + adjacency.mean @ sent


class JKNet(NodeModel):
    """GCN layers whose outputs are concatenated, then a linear layer (Xu et al. 2018).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
        layers: The number of GCN layers.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden: Count = 64,
        dropout: Rate = 0.5,
        layers: Count = 3,
    ) -> None:
        super().__init__(in_channels, hidden, dropout, bias=False)
        self.later = nn.ModuleList(nn.Linear(hidden, hidden, bias=False) for _ in range(layers - 1))
        self.biases = nn.Parameter(torch.zeros(layers, hidden))
        self.head = nn.Linear(layers * hidden, num_classes)

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        outputs = [self.dropout((adjacency.symmetric @ h + self.biases[0]).relu())]
        for linear, bias in zip(self.later, self.biases[1:], strict=True):
            outputs.append(self.dropout((adjacency.symmetric @ linear(outputs[-1]) + bias).relu()))
        return self.head(torch.cat(outputs, dim=1))


class Attention(nn.Module):
    """`GATConv` after its projection, with each edge's attention multiplied by its weight."""

    def __init__(self, heads: int, width: int, dropout: float) -> None:
        super().__init__()
        self.source = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.target = nn.Parameter(nn.init.xavier_uniform_(torch.empty(heads, width)))
        self.bias = nn.Parameter(torch.zeros(heads * width))
        self.dropout = Dropout(dropout)

    def forward(self, h: Tensor, adjacency: Propagator) -> Tensor:
        from torch_geometric.utils import softmax

        present = adjacency.weights > 0
        target, source = adjacency.pattern.rows[present], adjacency.pattern.columns[present]
        h = h.view(len(h), *self.source.shape)
        scores = (h * self.source).sum(2)[source] + (h * self.target).sum(2)[target]
        scores = functional.leaky_relu(scores, 0.2) + adjacency.weights[present].log()[:, None]
        attention = self.dropout(softmax(scores, target, num_nodes=len(h)))
        messages = attention[:, :, None] * h.index_select(0, source)
        return torch.zeros_like(h).index_add(0, target, messages).flatten(1) + self.bias


class GAT(NodeModel):
    """Two attention layers; the first has `heads` heads of width `hidden` (Veličković 2018).

    Args:
        in_channels: The number of features of a node.
        num_classes: The number of classes.
        hidden: The width of the hidden layers.
        dropout: The share of the inputs of a layer that training drops.
        heads: The number of attention heads of the first layer.
    """

    def __init__(
        self,
        in_channels: int,
        num_classes: int,
        hidden: Count = 8,
        dropout: Rate = 0.6,
        heads: Count = 8,
    ) -> None:
        super().__init__(in_channels, heads * hidden, dropout, bias=False)
        self.first_attention = Attention(heads, hidden, dropout)
        self.second = nn.Linear(heads * hidden, num_classes, bias=False)
        self.second_attention = Attention(1, num_classes, dropout)

    def propagate(self, h: Tensor, adjacency: Propagator) -> Tensor:
        h = functional.elu(self.first_attention(h, adjacency))
        return self.second_attention(self.second(self.dropout(h)), adjacency)
