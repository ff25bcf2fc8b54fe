"""An MLP on the two ends of each edge, whose memory does not grow with edges times width."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gpcd.losses.base import precise

# Hidden activations that exist at one time: on a CPU, few enough to stay in its cache.
_CPU_CHUNK, _DEVICE_CHUNK = 2**17, 2**24


class EdgeScorer(nn.Module):
    """`e_uv = MLP([h_u; h_v])`, with one hidden layer, which is applied once per node."""

    def __init__(self, in_channels: int, hidden: int) -> None:
        super().__init__()
        self.source = nn.Linear(in_channels, hidden)
        self.target = nn.Linear(in_channels, hidden, bias=False)
        self.out = nn.Linear(hidden, 1)

    def forward(self, h: Tensor, edge_index: Tensor) -> Tensor:
        """From `[N, in_channels]` and `[2, E]` to `[E]`."""
        ends = precise(self.source(h)), precise(self.target(h))
        weight = self.out.weight[0]
        with torch.autocast(h.device.type, enabled=False):
            scores = _PairScores.apply(*ends, weight, edge_index)  # type: ignore[no-untyped-call]
        return scores + self.out.bias


class _PairScores(torch.autograd.Function):
    """`w · ReLU(a_u + b_v)` for each edge, in chunks that the backward pass computes again."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, w: Tensor, edge_index: Tensor) -> Tensor:
        ctx.save_for_backward(a, b, w, edge_index)
        scores = a.new_empty(edge_index.size(1))
        for edges, hidden in _activations(a, b, edge_index):
            scores[edges] = hidden @ w
        return scores

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        a, b, w, edge_index = ctx.saved_tensors
        at_source, at_target = torch.zeros_like(a), torch.zeros_like(b)
        for edges, hidden in _activations(a, b, edge_index):
            passed = hidden.sign_().mul_(gradient[edges, None])
            at_source.index_add_(0, edge_index[0, edges], passed)
            at_target.index_add_(0, edge_index[1, edges], passed)
        return at_source * w, at_target * w, (at_source * a + at_target * b).sum(0), None


def _activations(a: Tensor, b: Tensor, edge_index: Tensor) -> Iterator[tuple[slice, Tensor]]:
    step = max(1, (_CPU_CHUNK if a.is_cpu else _DEVICE_CHUNK) // a.size(1))
    for start in range(0, edge_index.size(1), step):
        edges = slice(start, start + step)
        source, target = edge_index[:, edges]
        yield edges, a.index_select(0, source).add_(b.index_select(0, target)).relu_()
