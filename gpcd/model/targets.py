"""Several targets: an ensemble for each, with the same features, folds and network."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from gpcd.data.duplicates import copies
from gpcd.ensemble.member import MemberFit, Problem
from gpcd.errors import UserError
from gpcd.labels.annotations import Annotations
from gpcd.members.cheap import CheapLearner, Workbench
from gpcd.members.committee import Own
from gpcd.members.network import GraphNetwork, Networks
from gpcd.members.shared import Remembered, Share, SharedNetwork
from gpcd.model.pipeline import GraphFit, Plan, Prepared, fitted, members_of, posed
from gpcd.model.stored import FORMAT_VERSION, Model, read_graph_model
from gpcd.system.devices import resolve_device
from gpcd.system.storage import write_tensors


@dataclass(frozen=True)
class _Fitted:
    """A member whose `result` is already there."""

    name: str
    result: MemberFit

    def fit(self, inputs: Any, problem: Problem) -> MemberFit:
        return self.result

    def pilot(self, inputs: Any, problem: Problem) -> None:
        return None


def learn_targets(
    data: Mapping[str, Prepared], annotations: Mapping[str, Annotations], plan: Plan
) -> dict[str, GraphFit]:
    """`learn` for each target. All have the same graphs and splits."""
    if plan.prior is not None or plan.noise_matrix is not None:
        raise UserError("A prior or a noise matrix is for one target. Leave it out.")
    first = next(iter(data.values()))
    keys, graphs = copies(first.dataset), first.graphs
    labelled = torch.stack([each.labelled for each in annotations.values()]).any(0)
    problems = {name: posed(data[name], annotations[name], plan, keys, labelled) for name in data}
    members = members_of(plan, first)
    network = next((member for member in members if isinstance(member, GraphNetwork)), None)
    shared = None if network is None else SharedNetwork(network, graphs, list(problems.values()))
    known = torch.stack([problem.annotations.labelled for problem in problems.values()]).any(0)
    if isinstance(cheap := members[0], CheapLearner):
        bench = Workbench(graphs, known.nonzero().flatten(), next(iter(problems.values())), cheap)
        members[0] = replace(cheap, bench=bench)
    fits = {}
    for target, (name, problem) in enumerate(problems.items()):
        own: list[Any] = list(members)
        if shared is not None:
            own[-1] = _Fitted(GraphNetwork.name, shared.share(target))
        if plan.network.trainer.progress:
            logging.getLogger(__name__).info("Target %d of %d: %s", target + 1, len(data), name)
        fits[name] = fitted(data[name], annotations[name], plan, problem, own, keys, skip=False)
    return fits


def save_models(path: Path, models: Mapping[str, Model]) -> None:
    member = next(iter(models.values())).ensemble.members.get(GraphNetwork.name)
    network = member.shared.networks.state() if isinstance(member, Share) else None
    targets = {name: model.state() for name, model in models.items()}
    write_tensors(path, {"format_version": FORMAT_VERSION, "targets": targets, "network": network})


def load_models(path: str | Path, device: str = "auto", own: Own = Own()) -> dict[str, Model]:
    """Each target's model, from a file or a run's folder. An only target is named by ""."""
    if "targets" not in (state := read_graph_model(path, targets=True)):
        return {"": Model.from_state(state, device, own)}
    shared = state["network"] and Remembered(
        Networks.from_state(state["network"], resolve_device(device))
    )
    restore = {GraphNetwork.name: lambda member: Share(shared, slice(*member["columns"]))}
    return {
        name: Model.from_state(each, device, own, restore)
        for name, each in state["targets"].items()
    }
