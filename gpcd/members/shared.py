"""One network for several targets, whose logits stand side by side."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import torch
from torch import Tensor

from gpcd.data.dataset import TRAIN, VAL
from gpcd.ensemble.member import MemberFit, Problem
from gpcd.graphs import Loader, PackedGraphs
from gpcd.labels.annotations import Annotations, certain
from gpcd.members.design import store_for
from gpcd.members.network import GraphNetwork, Networks, Trained
from gpcd.methods import Knowledge
from gpcd.training import Holdout
from gpcd.training.selection import CALIBRATED


def columns_of(widths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]


@dataclass(frozen=True)
class _Holdout(Holdout):
    widths: Sequence[int] = ()

    def scores_of(self, logits: Tensor) -> dict[str, float]:
        """The sum over the targets. A target without a label adds 0."""
        assert self.evidence is not None
        each = (
            Holdout(self.loader, None, self.evidence[:, own]).likelihoods(logits[:, own])
            for own in columns_of(self.widths)
        )
        return {CALIBRATED: float(torch.stack([*each]).sum(0).mean())}


@dataclass(frozen=True)
class _Network(GraphNetwork):
    def train(
        self, graphs: PackedGraphs, problem: Problem, stop_after: int | None = None
    ) -> Trained:
        """Batches carry the evidence in the place of candidates."""
        trainer, evidence, val = self.trainer, problem.evidence, problem.part(VAL)
        train = problem.part(TRAIN)
        method = self.design.build(
            graphs.x.size(1),
            problem.annotations.candidates[train],
            trainer.epochs,
            Knowledge(),
            problem.seed,
            edge_dim=graphs.edge_width,
        )
        store = store_for(method, graphs, self.device)

        def loader(part: Tensor) -> Loader:
            return Loader(store, part, evidence[part], trainer.batch_size)

        holdout = (
            _Holdout(loader(val), None, evidence[val], self.design.method["widths"])
            if len(val)
            else None
        )
        selection = "last" if trainer.selection == "last" else CALIBRATED
        trainer = replace(trainer, epochs=stop_after or trainer.epochs, selection=selection)  # type: ignore[arg-type]
        result = trainer.fit(method, loader(train), holdout, seed=problem.seed, folder=self.folder)
        return Trained(method, result, method.logits(loader(torch.arange(len(store)))), {})


@dataclass
class Remembered:
    """Networks that predict once for the same graphs, whichever targets ask."""

    networks: Networks
    _last: tuple[Any, Tensor] | None = None

    def logits(self, graphs: PackedGraphs) -> Tensor:
        if self._last is None or self._last[0] is not graphs:
            self._last = graphs, self.networks.logits(graphs)
        return self._last[1]


@dataclass(frozen=True)
class Share:
    """One target's `columns` of the logits of the `shared` networks, which are stored apart."""

    shared: Remembered
    columns: slice

    def logits(self, graphs: PackedGraphs) -> Tensor:
        return self.shared.logits(graphs)[:, self.columns]

    def state(self) -> dict[str, Any]:
        return {"columns": [self.columns.start, self.columns.stop]}


@dataclass(frozen=True)
class SharedNetwork:
    """Trains once for the `problems` of all targets, which have the same splits and folds."""

    network: GraphNetwork
    graphs: PackedGraphs
    problems: Sequence[Problem]
    widths: list[int] = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["widths"] = [problem.evidence.size(1) for problem in self.problems]

    @cached_property
    def fit(self) -> MemberFit:
        method = {
            "name": "targets",
            "_target_": "gpcd.methods.targets.Targets",
            "widths": self.widths,
        }
        network = _Network(
            **vars(replace(self.network, design=replace(self.network.design, method=method)))
        )
        labels = [certain(p.annotations.candidates, p.annotations.answers) for p in self.problems]
        joint = replace(
            self.problems[0],
            annotations=Annotations.of(torch.cat(labels, 1)),
            evidence=torch.cat([problem.evidence for problem in self.problems], 1),
        )
        fit = network.fit(self.graphs, joint)
        return fit.cross_fit() if fit.cross_fit else fit

    @cached_property
    def shared(self) -> Remembered:
        assert isinstance(self.fit.predictor, Networks)
        return Remembered(self.fit.predictor)

    def share(self, target: int) -> MemberFit:
        own = columns_of(self.widths)[target]
        logits, held_out = self.fit.logits[:, own], self.fit.held_out[:, own]
        return replace(
            self.fit, predictor=Share(self.shared, own), logits=logits, held_out=held_out
        )
