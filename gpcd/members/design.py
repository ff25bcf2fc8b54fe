"""A method and its network, described in plain values so that they can be stored."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, Any, Self

import torch
from annotated_types import MinLen
from torch import Tensor, nn

from gpcd.errors import UserError
from gpcd.graphs import GraphStore, PackedGraphs
from gpcd.labels.pooled import NoiseModel
from gpcd.methods import Knowledge, Method, Task
from gpcd.nn.calling import Calling
from gpcd.nn.given import copy_of, is_given, restored
from gpcd.nn.network import CALLING, declared, reads_edge_features
from gpcd.nn.readout import Readout, aggregation, is_pooling
from gpcd.settings.checks import check_settings
from gpcd.settings.groups import Config, build, check_group, target_of
from gpcd.system.seeding import seeded


@dataclass(frozen=True)
class Design:
    """The `method` and `encoder` groups of a config, the readouts, and the calling.

    Attributes:
        modules: Those that the user has built, to which groups can refer; see `gpcd.nn.given`.
    """

    method: Config
    encoder: Config
    readout: Annotated[list[Readout], MinLen(1)]
    calling: Calling = field(default_factory=Calling)
    modules: Sequence[nn.Module] = ()

    @classmethod
    def checked(
        cls, method: Config, encoder: Config, readout: list[Any], modules: Sequence[nn.Module] = ()
    ) -> Self:
        """A design with valid settings, whose targets are classes of the right kind.

        A model's file names these targets, so nothing else may be called through them.
        """
        for key, group, base in (("method", method, Method), ("encoder", encoder, nn.Module)):
            target = base if is_given(group) else target_of(group)
            if not (isinstance(target, type) and issubclass(target, base)):
                raise UserError(
                    f"{key}._target_={group['_target_']} must subclass {base.__name__}."
                )
        if not is_given(encoder):
            encoder = check_group(encoder, "encoder", supplied=["in_channels"])
        others = ["method", "encoder", "calling", "modules"]
        readout = check_settings(cls, {"readout": readout}, supplied=others)["readout"]
        for how in readout:
            if isinstance(how, str) and not is_pooling(how):
                aggregation(how, 1)  # which checks the name
        return cls(
            check_group(method, "method", supplied=["task"]), encoder, readout, modules=modules
        )

    @property
    def method_class(self) -> type[Method]:
        return target_of(self.method)  # type: ignore[return-value]

    @property
    def encoder_class(self) -> type[nn.Module]:
        if is_given(self.encoder):
            return type(restored(self.encoder, self.modules))
        return target_of(self.encoder)  # type: ignore[return-value]

    @property
    def reads_edge_features(self) -> bool:
        given = is_given(self.encoder)
        return reads_edge_features(
            restored(self.encoder, self.modules) if given else self.encoder_class
        )

    def build(
        self,
        num_features: int,
        candidates: Tensor,
        epochs: int,
        knowledge: Knowledge,
        seed: int,
        noise: NoiseModel | None = None,
        evidence: Tensor | None = None,
        edge_dim: int = 0,
    ) -> Method:
        """A new method, initialised from the seed's own stream."""
        if not self.method_class.uses_knowledge:
            knowledge, noise, evidence = Knowledge(), None, None
        elif noise is None:
            noise = knowledge.noise_model(candidates)
        encoder = partial(self.new_encoder, edge_dim=edge_dim)
        known = knowledge, noise, evidence, edge_dim
        readout: list[Any] = [
            how if is_pooling(how) else partial(aggregation, how, modules=self.modules)
            for how in self.readout
        ]
        task = Task(num_features, candidates, epochs, encoder, readout, *known)
        with seeded(seed, "initialisation"):
            return build(self.method, task=task)

    def new_encoder(self, in_channels: int, edge_dim: int = 0) -> nn.Module:
        given = is_given(self.encoder)
        encoder = (
            copy_of(self.encoder, self.modules) if given else self._built(in_channels, edge_dim)
        )
        if self.calling != Calling():
            setattr(encoder, CALLING, self.calling)
        return encoder

    def _built(self, in_channels: int, edge_dim: int) -> nn.Module:
        target = target_of(self.encoder)
        takes = "edge_dim" in inspect.signature(target).parameters
        takes |= getattr(target, "supports_edge_attr", False) is True  # as PyG's models declare
        group = self.encoder
        if edge_dim and takes and not group.get("edge_dim"):
            group = group | {"edge_dim": edge_dim}
        columns = self.calling.columns
        return build(group, in_channels=len(columns["x"]) if columns else in_channels)


def store_for(method: Method, graphs: PackedGraphs, device: torch.device) -> GraphStore:
    """The fastest store that gives this method the same results as the plain graphs."""
    if not reads_edge_features(method.network.encoder):
        graphs = replace(graphs, edge_attr=None)
    merges = method.merges_nodes and not method.network.aggregations
    depth = declared(method.network.encoder, "merge_depth") if merges else None
    return GraphStore(graphs, device, depth)
