"""A node classifier with all that it needs to label a grown graph: its fit, and its file."""

import logging
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn

from gpcd.data.dataset import TRAIN, UNKNOWN
from gpcd.ensemble.ensemble import Ensemble
from gpcd.ensemble.fitting import fit_ensemble
from gpcd.ensemble.member import Member, Problem
from gpcd.errors import UserError
from gpcd.labels.annotations import Annotations
from gpcd.labels.calibration import log_likelihoods
from gpcd.members.committee import (
    NodeCommittee,
    Own,
    classifier_of,
    is_network,
    named,
    restored_member,
)
from gpcd.members.diffusion import Diffusion
from gpcd.members.embedding import Embedding
from gpcd.members.estimator import Estimator
from gpcd.members.folded import FoldModels
from gpcd.members.neighbours import Known
from gpcd.members.node_forest import NodeForest
from gpcd.members.node_network import FEWEST_EPOCHS, NodeNetwork, effort
from gpcd.members.plausibility import Plausibility, Repair
from gpcd.members.propagation import (
    FEWEST_PER_CLASS,
    NodeInputs,
    Propagation,
    PropagationPredictor,
    enough_labels,
)
from gpcd.migrations import migrated_node_model, read_model
from gpcd.records.record import NODES
from gpcd.system.devices import resolve_device
from gpcd.system.limits import within_memory
from gpcd.system.storage import check_version, stored_fields

NODE_MODEL = "node_classifier.pt"
FORMAT_VERSION = 2
_MOST_SHIFT = 0.5  # in standard deviations
_FEWEST_LABELS = 100  # with fewer, held-out labels cannot show whether a further member helps


class Graph(NamedTuple):
    """Features `x` `[N, F]`, `edge_index` `[2, E]` and `edge_weight` `[E]`, on the CPU."""

    x: Tensor
    edge_index: Tensor
    edge_weight: Tensor | None = None

    def edges(self) -> Diffusion:
        return Diffusion.of(self.edge_index, self.edge_weight, len(self.x))

    def apart(self, labelled: Tensor) -> Tensor:
        """Which nodes `[N]` have no path to any of the nodes `labelled`, in which -1 is none."""
        return self.edges().apart(labelled[labelled >= 0])


@dataclass(frozen=True)
class StoredNodes:
    """An ensemble for nodes, whose keys are their positions in the fitted graph.

    Attributes:
        embedding: How features become the members' input; `repair` likewise for edges.
        choices: What was chosen, in plain values.
    """

    ensemble: Ensemble
    embedding: Embedding
    repair: Repair
    seed: int
    choices: dict[str, Any]

    @property
    def known(self) -> Known:
        """The n nodes that it learned from, with the posteriors that inform their neighbours."""
        member = next(iter(self.ensemble.members.values()))
        if isinstance(member, PropagationPredictor):
            return member.known
        assert isinstance(member, FoldModels)
        return Known(member.items, self.ensemble.updatable.resolved[member.items])

    def check(self, graph: Graph) -> None:
        if (width := graph.x.size(1)) != (fitted := len(self.embedding.scale)):
            raise UserError(f"These nodes have {width} features, and the fitted ones had {fitted}.")

    def logits(self, graph: Graph, places: Tensor) -> Tensor:
        """`[N, D]` for a graph in which the `known` nodes stand at `places` `[n]`, or -1."""
        return self.ensemble.logits(self.inputs(graph, places))

    def inputs(self, graph: Graph, places: Tensor) -> NodeInputs:
        self.check(graph)
        z = self.embedding.apply(graph.x)
        if len(faulty := (~z.norm(dim=1).isfinite()).nonzero()):
            raise UserError(
                f"The features of node number {int(faulty[0])}, counted from 0, are so far beyond "
                "those of the training data that the model overflows. Correct them."
            )
        edges = Plausibility(graph.edges(), z, self.seed).repaired(self.repair)
        return NodeInputs(edges, z, places, graph)

    def resolve(self, graph: Graph, places: Tensor, annotations: Annotations) -> Tensor:
        """The posteriors `[N, D]`. If any of `places` is not -1, the fitted nodes come first."""
        ensemble, items, inputs = self.ensemble, self.ensemble.items, self.inputs(graph, places)
        logits, profile = ensemble.logits(inputs), ensemble.correction and ensemble.profile(inputs)
        if items is None or not (places >= 0).any():
            return ensemble.posterior(annotations, logits, profile)
        # Edges or features may have changed, and so the fitted nodes' logits.
        now, present = items.logits.clone(), items.keys < len(logits)
        now[present] = logits[items.keys[present]]
        moved = ((now - items.logits).abs() > 1e-4).any(1, keepdim=True)
        fresh = ensemble.posterior(items.annotations, now, items.profile)
        items = replace(items, logits=now, before_answers=fresh.where(moved, items.before_answers))
        keys = torch.arange(len(logits))
        return replace(ensemble, items=items).resolve(keys, annotations, logits, profile)

    def state(self) -> dict[str, Any]:
        """Tensors and plain values only."""
        parts = stored_fields(self, "seed choices") | {
            "ensemble": self.ensemble.state(),
            "embedding": self.embedding.state(),
            "repair": stored_fields(self.repair, "power added"),
        }
        return {"format_version": FORMAT_VERSION, "nodes": parts}

    @classmethod
    def from_state(
        cls, state: dict[str, Any], device: str | torch.device = "auto", own: Own = Own()
    ) -> Self:
        other = partial(restored_member, own=own, device=resolve_device(device))
        restore: dict[str, Any] = dict.fromkeys(
            (parts := state["nodes"])["ensemble"]["members"], other
        )
        restore[Propagation.name] = PropagationPredictor.from_state
        inputs = Embedding(**parts["embedding"]), Repair(**parts["repair"])
        ensemble = Ensemble.from_state(parts["ensemble"], restore)
        return cls(ensemble, *inputs, parts["seed"], parts["choices"])


@within_memory()
def fit_nodes(
    graph: Graph,
    annotations: Annotations,
    seed: int,
    *,
    used: Tensor | None = None,
    groups: Tensor | None = None,
    committee: NodeCommittee = "auto",
    modules: Sequence[nn.Module] = (),
    device: str | torch.device = "auto",
) -> tuple[StoredNodes, Plausibility]:
    """A model, and what the features say about the graph's edges.

    Args:
        used: `[N]`, bool; the nodes whose labels it may learn from. By default all.
        groups: `[N]`; nodes with the same whole number are held out together.
        committee: As `checked_committee` gives it, for the user's `modules`.
    """
    splits = torch.where(annotations.labelled if used is None else used, TRAIN, UNKNOWN)
    seen, classes = annotations.among(splits == TRAIN), annotations.candidates.size(1)
    if (voted := int(seen.voted.sum())) < 2:
        raise UserError(f"{voted} nodes have candidates or votes, and at least 2 are needed.")
    if not (seen.candidates.std(1).any() or seen.answered.any()):
        raise UserError("Every labelled node names all classes equally often, which says nothing.")
    problem = Problem.of(annotations, splits, seed, groups=groups)
    if not enough_labels(problem):
        warnings.warn(
            f"{len(problem.labelled)} labelled nodes are too few to choose settings for {classes} "
            "classes. Neighbours are taken to be alike, and the confidences mean little. Label at "
            f"least {FEWEST_PER_CLASS * classes}.",
            stacklevel=3,
        )
    embedding = Embedding.fit(graph.x, seed)
    inputs = NodeInputs(graph.edges(), embedding.apply(graph.x), given=graph)
    members = _members(committee, modules, inputs, problem, resolve_device(device))
    keys, auto = torch.arange(len(splits)), committee == "auto"
    fit = fit_ensemble(members, inputs, problem, annotations, keys, skip_useless=auto)
    ensemble = fit.ensemble.without(fit.unused)
    likelihoods = log_likelihoods(fit.logits, fit.problem.evidence)[problem.labelled]
    choices = {key: value for each in fit.fits.values() for key, value in each.report.items()} | {
        "members": ensemble.weights,
        "labelled": len(problem.labelled),
        "repair": str(Repair()),
        "error_rate": fit.ensemble.labels.error_rate,
        "log_likelihood": float(likelihoods.mean()),
    }
    model = StoredNodes(ensemble, embedding, Repair(), seed, choices)
    return model, Plausibility(inputs.edges, inputs.z, seed)


def _members(
    committee: NodeCommittee,
    modules: Sequence[nn.Module],
    inputs: NodeInputs,
    problem: Problem,
    device: torch.device,
) -> list[Member]:
    """Those that were named; and, for `auto` and `cheap`, those that the graph allows."""
    listed, classes = {} if committee == "auto" else named(committee), problem.evidence.size(1)
    names, cpu = {*listed}, torch.device("cpu")
    if committee == "auto" or "cheap" in listed:
        names.add(Propagation.name)
        offered = {"forest": cpu} | ({"network": device} if committee == "auto" else {})
        large = [n for n, on in offered.items() if effort(inputs, classes, on)[1] < FEWEST_EPOCHS]
        enough = len(problem.labelled) >= _FEWEST_LABELS and enough_labels(problem)
        if enough and _representative(inputs, problem):
            names |= offered.keys() - large
            if large := [name for name in large if name not in listed]:
                logging.getLogger(__name__).warning(
                    "This graph is too large for the %s by default, so the model goes without. To "
                    "train all the same, set committee=[cheap,%s].",
                    " and the ".join(large),
                    ",".join(large),
                )
    ours = Propagation(), NodeForest(), NodeNetwork(device)
    return [member for member in ours if member.name in names] + [
        NodeNetwork(device, name, entry, modules)
        if is_network(entry)
        else Estimator(name, classifier_of(entry))
        for name, entry in listed.items()
        if not isinstance(entry, str)
    ]


def _representative(inputs: NodeInputs, problem: Problem) -> bool:
    """Whether the labelled nodes sit in the graph as the others do.

    If not, as after an attack on them, their held-out labels cannot vouch for a flexible model.
    """
    labelled, structure = problem.annotations.labelled, inputs.structure
    if labelled.all():
        return True
    gaps = (structure[labelled].mean(0) - structure[~labelled].mean(0)).abs()
    error = float(1 / labelled.sum() + 1 / (~labelled).sum()) ** 0.5
    if (gaps <= (_MOST_SHIFT + 2 * error) * structure.std(0) + 1e-3).all():
        return True
    logging.getLogger(__name__).warning(
        "The labelled nodes have other degrees than the rest, so the model stays linear. To train "
        "the other members all the same, set committee=[cheap,forest,network]."
    )
    return False


def holds_nodes(path: str | Path) -> bool:
    """Whether `path` is a node classifier's file, or the folder of a run on nodes."""
    path = Path(path).expanduser()
    if path.is_dir():
        return any((path / name).is_file() for name in (NODE_MODEL, NODES))
    return path.is_file() and "nodes" in read_model(path)


def read_node_model(path: str | Path) -> dict[str, Any]:
    """The state in a model's file or a run's folder, in today's format."""
    path = Path(path).expanduser()
    if path.is_dir() and not (path := path / NODE_MODEL).is_file():
        raise UserError(
            f"{path.parent} has no {NODE_MODEL}. Run causal_inference.py with node_classifier=true."
        )
    if "nodes" not in (state := read_model(path)):
        raise UserError(f"{path} is not a node classifier. Give a run's folder or {NODE_MODEL}.")
    check_version(state, FORMAT_VERSION, path)
    return state if state["format_version"] == FORMAT_VERSION else migrated_node_model(state)
