"""A trained graph classifier with all that it needs to label new graphs, and its file."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.data.duplicates import copies
from gpcd.data.features import Features
from gpcd.ensemble.ensemble import Ensemble
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.labels.annotations import Annotations
from gpcd.members.cheap import CheapLearner, CheapPredictor
from gpcd.members.committee import Own, restored_member
from gpcd.members.network import GraphNetwork, Networks
from gpcd.methods import Method
from gpcd.migrations import migrated_graph_model, read_model
from gpcd.system.devices import resolve_device
from gpcd.system.storage import check_version, stored_fields, write_tensors

MODEL = "model.pt"
FORMAT_VERSION = 3
_FEATURES = (
    "kind given_width random_width mean scale graph_width edge_mean edge_scale weight_scale "
    "pool_edges"
)


@dataclass(frozen=True)
class Model:
    """What a run leaves in `model.pt`.

    Attributes:
        committee: `auto`, `none` or the names of the members that were asked for.
        features: How a source's graphs become the members' input.
        class_names: The classes, in the order of the logits.
        reader: How files of new graphs are read; see `GraphDataset.reader`.
        trainer: The settings that it was trained with, as far as they are known.
        digest: Of the whole list of fitted graphs, if only their positions in it are known.
    """

    ensemble: Ensemble
    committee: Any
    features: Features
    class_names: list[str]
    reader: dict[str, Any]
    trainer: dict[str, Any] | None = None
    digest: str | None = None

    @property
    def networks(self) -> Networks | None:
        found = self.ensemble.members.get(GraphNetwork.name)
        return found if isinstance(found, Networks) else None

    @property
    def method(self) -> Method:
        """The network that trained on all training graphs."""
        if self.networks is None:
            raise UserError("This model has no network to explain. Train it with committee=auto.")
        return self.networks.methods[0]

    @property
    def device(self) -> torch.device:
        return next(self.method.parameters()).device

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]` on the CPU, for graphs with the source's own features."""
        return self.ensemble.logits(self.features.apply(graphs))

    def resolve(self, dataset: GraphDataset) -> Tensor:
        """P(class | graph, its candidates or votes), `[G, D]`; see `Ensemble.resolve`."""
        assert dataset.candidates is not None
        if self.digest is None:
            keys = copies(dataset)
        else:
            keys = torch.arange(len(dataset))
            keys = keys if dataset.graphs.digest() == self.digest else -1 - keys
        annotations = Annotations.of(dataset.candidates, dataset.votes)
        ensemble, graphs = self.ensemble, self.features.apply(dataset.graphs)
        profile = ensemble.correction and ensemble.profile(graphs)
        return ensemble.resolve(keys, annotations, ensemble.logits(graphs), profile)

    def with_own_rule(self, *, refit: bool = False) -> Self:
        """A method that is alone and overrides `resolve` takes the label model's place."""
        if (
            self.committee != "none"
            or not self.networks
            or type(method := self.method).resolve is Method.resolve
        ):
            return self

        def rule(logits: Tensor, candidates: Tensor) -> Tensor:
            return method.resolve(logits.to(self.device), candidates.to(self.device)).cpu()

        ensemble = replace(self.ensemble, labels=replace(self.ensemble.labels, rule=rule))
        return replace(
            self, ensemble=ensemble.update(ensemble.updatable.annotations) if refit else ensemble
        )

    def state(self) -> dict[str, Any]:
        """Tensors and plain values only."""
        return stored_fields(self, "committee class_names reader trainer digest") | {
            "format_version": FORMAT_VERSION,
            "features": stored_fields(self.features, _FEATURES),
            "ensemble": self.ensemble.state(),
        }

    @classmethod
    def from_state(
        cls,
        state: dict[str, Any],
        device: str | torch.device = "auto",
        own: Own = Own(),
        readers: Mapping[str, Any] | None = None,
    ) -> Self:
        """`readers` restore the members that they name."""
        device = resolve_device(device)
        other = partial(restored_member, own=own, device=device)
        restore: dict[str, Any] = dict.fromkeys(state["ensemble"]["members"], other) | {
            CheapLearner.name: partial(CheapPredictor.from_state, device=device),
            GraphNetwork.name: partial(Networks.from_state, device=device, modules=own.modules),
        }
        restore |= readers or {}
        ensemble, features = Ensemble.from_state(state["ensemble"], restore), state["features"]
        rest = (state[key] for key in ("class_names", "reader", "trainer", "digest"))
        return cls(ensemble, state["committee"], Features(**features), *rest).with_own_rule()

    def save(self, path: Path) -> None:
        write_tensors(path, self.state())

    @classmethod
    def load(cls, path: str | Path, device: str = "auto", own: Own = Own()) -> Self:
        """Load a model's file, or the one in a run's folder."""
        return cls.from_state(read_graph_model(path), device, own)


def read_graph_model(path: str | Path, *, targets: bool = False) -> dict[str, Any]:
    """The state in a model's file or a run's folder, in today's format."""
    path = Path(path).expanduser()
    if path.is_dir() and not (path := path / MODEL).is_file():
        raise UserError(
            f"{path.parent} is not a finished graph run: it has no {MODEL}. "
            "If that is lost, repeat the training command with force=true."
        )
    check_version(state := read_model(path), FORMAT_VERSION, path)
    if "targets" in state and not targets:
        raise UserError(f"{path} has several targets. Use gpcd predict to apply it.")
    if not state.keys() & {"features", "targets"}:
        raise UserError(f"{path} is not a graph classifier. Give a run's folder or {MODEL}.")
    return state if state["format_version"] == FORMAT_VERSION else migrated_graph_model(state, path)
