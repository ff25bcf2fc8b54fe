"""PyG's aggregations as readouts."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args

import torch
from torch import Tensor, nn

from gpcd.errors import UserError
from gpcd.graphs.batch import GraphBatch, Pooling
from gpcd.nn.given import copy_of, is_given
from gpcd.settings.groups import build, target_of

Readout = str | Mapping[str, Any]
"""A pooling, the name of one of PyG's aggregations, or a group for one."""


def is_pooling(how: Any) -> bool:
    return how in get_args(Pooling)


def aggregation(how: Readout, width: int, modules: Sequence[nn.Module] = ()) -> nn.Module:
    """A new aggregation of `width` features. A group's target is told that width, if it asks."""
    from torch_geometric.nn.aggr import Aggregation
    from torch_geometric.nn.resolver import aggregation_resolver

    if isinstance(how, str):
        try:
            return aggregation_resolver(how)
        except (ValueError, TypeError) as error:
            raise UserError(
                f"readout={how!r} is not mean, sum, max, or an aggregation of PyG that needs no "
                "settings. Give one with settings as {_target_: ITS.CLASS, SETTING: VALUE}."
            ) from error
    if is_given(how):
        return copy_of(how, modules)
    if not (isinstance(target := target_of(how), type) and issubclass(target, Aggregation)):
        raise UserError(f"The readout {how['_target_']} must subclass PyG's Aggregation.")
    return build(how, **{key: width for key in ("in_channels", "channels") if key not in how})


def aggregate(module: nn.Module, nodes: Tensor, batch: GraphBatch) -> Tensor:
    """From `[N, F]` to `[B, F']`."""
    real = slice(None) if batch.padding is None else ~batch.padding
    return module(nodes[real].float(), batch.batch[real], dim_size=batch.num_graphs)


@torch.no_grad()
def width_after(module: nn.Module, width: int) -> int:
    try:
        return module.eval()(torch.zeros(2, width), torch.zeros(2).long(), dim_size=1).size(1)
    except RuntimeError as error:
        raise UserError(
            f"The readout {type(module).__name__} fails on the encoder's {width} outputs: {error}"
        ) from error
