"""A CPU's training pass through ARMA layers, with the derivative written out.

It rounds as the layers do under autograd, but masks and sums the gradients where they lie.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from gpcd.graphs.adjacency import Adjacency, Rows
from gpcd.system.products import over_rows, product

_mask = torch.ops.aten.threshold_backward  # ReLU's derivative, in one pass


def direct_pass(
    x: Tensor,
    propagated: Tensor | None,
    adjacency: Adjacency,
    weights: Sequence[Tensor],
    plain: Callable[[], Tensor],
) -> Tensor:
    """The last layer's output. Only the first layer may widen, and only weights get gradients.

    Args:
        propagated: `Â x`, if known.
        adjacency: With its transpose.
        weights: V, W and b of each layer in turn.
        plain: The same under autograd, which serves second derivatives.
    """
    return _Layers.apply(x, propagated, adjacency, plain, *weights)  # type: ignore[no-untyped-call]


class _Layers(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        propagated: Tensor | None,
        adjacency: Adjacency,
        plain: Callable[[], Tensor],
        *weights: Tensor,
    ) -> Tensor:
        hidden, ctx.first = _first_layer(x, propagated, adjacency, *weights[:3])
        outputs = [hidden.relu_()]
        for start in range(3, len(weights), 3):
            root, neighbour, bias = weights[start : start + 3]
            messages = adjacency.matrix.times(product(outputs[-1], neighbour))
            outputs.append(product(outputs[-1], root, bias).add_(messages).relu_())
        ctx.save_for_backward(*weights, *outputs)
        ctx.transpose, ctx.plain, ctx.depth = adjacency.transpose, plain, len(outputs)
        return outputs[-1]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        weights, outputs = saved[: -ctx.depth], saved[-ctx.depth :]
        found: Sequence[Tensor] = []
        if torch.is_grad_enabled():
            found = torch.autograd.grad(ctx.plain(), weights, gradient, create_graph=True)
            return None, None, None, None, *found
        gradient = _mask(gradient, outputs[-1], 0)
        for layer in range(ctx.depth - 1, 0, -1):
            x, (root, neighbour) = outputs[layer - 1], weights[3 * layer : 3 * layer + 2]
            returned = ctx.transpose.times(gradient)
            found = [over_rows(x, gradient), over_rows(x, returned), gradient.sum(0), *found]
            gradient = product(returned, neighbour.T, product(gradient, root.T))
            _mask.grad_input(gradient, x, 0, grad_input=gradient)
        return None, None, None, None, *ctx.first(gradient), gradient.sum(0), *found


def _first_layer(
    x: Tensor,
    propagated: Tensor | None,
    adjacency: Adjacency,
    root: Tensor,
    neighbour: Tensor,
    bias: Tensor,
) -> tuple[Tensor, Callable[[Tensor], Sequence[Tensor]]]:
    """Its output before ReLU, and the function from that output's gradient to those of V and W."""
    matrix, transpose = adjacency.matrix, adjacency.transpose
    assert transpose is not None
    if root.size(0) < root.size(1):
        both = torch.cat([x, matrix.times(x) if propagated is None else propagated], 1)
        out = product(both, torch.cat([root, neighbour]), bias)
        return out, lambda g: over_rows(both, g).chunk(2)
    out = product(x, root, bias)
    if (known := propagated) is not None:
        return product(known, neighbour, out), lambda g: (over_rows(x, g), over_rows(known, g))
    if (leaves := adjacency.sibling_leaves(x)) is None:
        out.add_(matrix.times(product(x, neighbour)))
        return out, lambda g: (over_rows(x, g), over_rows(x, transpose.times(g)))
    mean, spread, collect = leaves
    means, groups = mean.times(x), spread.column.index_select(0, matrix.column)
    out.add_(Rows(matrix.ptr.long(), groups, matrix.value).times(product(means, neighbour)))
    return out, lambda g: (over_rows(x, g), over_rows(means, collect.times(transpose.times(g))))
