"""The linear member for nodes. It chooses and blends the parts of `neighbours.Learner`."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from gpcd.ensemble.folds import Folds
from gpcd.ensemble.member import Member, MemberFit, Problem
from gpcd.labels.calibration import Blend, log_likelihoods
from gpcd.members.diffusion import Diffusion
from gpcd.members.embedding import unit
from gpcd.members.neighbours import PARTS, VIEWS, Known, Learner, held_out_parts, views
from gpcd.members.ridge import Linear, held_out_logits
from gpcd.system.storage import stored_fields

FEWEST_PER_CLASS = 4  # labels, on average; with fewer, a held-out node has no classmates left
_RIDGE, _RIDGES = 3.0, (0.3, 1.0, 3.0, 10.0, 30.0)
_TRIAL_FOLDS, _TRIAL_NODES = 5, 10_000


@dataclass(frozen=True)
class NodeInputs:
    """A graph's `edges`, and its embedded features `z` `[N, F]`.

    Attributes:
        places: For a fitted member: where its n labelled nodes stand, or -1 if they are gone.
        given: The features, edges and weights as the user gave them.
    """

    edges: Diffusion
    z: Tensor
    places: Tensor | None = None
    given: Any = None

    @cached_property
    def structure(self) -> Tensor:
        """`[N, 5]`, with l = log(1 + degree): l; its mean one and two steps away; its variance
        among the neighbours; and log(1 + Σ_j A_ij / degree_j), how much they depend on the node."""
        edges, own = self.edges, self.edges.degree.log1p()
        near = edges.mean(own)
        share = edges.mean(1 / edges.degree.clamp_min(1e-6)) * edges.degree
        spread = edges.mean(own**2) - near**2
        return torch.cat([own, near, edges.mean(near), spread, share.log1p()], 1)

    @cached_property
    def views(self) -> list[Tensor]:
        return views(self.edges, self.z)

    @cached_property
    def digest(self) -> str:
        matrix, digest = self.edges.matrix, hashlib.sha256()
        for part in (matrix.indptr, matrix.indices, matrix.data, self.z.numpy()):
            digest.update(part.tobytes())
        return digest.hexdigest()


class Settings(NamedTuple):
    """A ridge for each view, the blend of the views that gives first beliefs, and of all parts."""

    ridges: list[float]
    first: Blend
    blend: Blend


@dataclass(frozen=True)
class PropagationPredictor:
    """What was learned from n labelled nodes.

    Attributes:
        blend: Of the learner's parts.
        known: Those nodes, whose posteriors go on informing their neighbours.
        held_out: `[n, D]`; their logits on the graph whose `digest` is stored.
        evidence: `[n, D]`. With `groups` `[n]` and `ridges`, it gives their held-out logits on
            another graph. Models from release 0.2.0 lack it, and keep `held_out` on any graph.
    """

    learner: Learner
    blend: Blend
    known: Known
    held_out: Tensor
    digest: str
    evidence: Tensor | None
    groups: Tensor
    ridges: list[float]

    def logits(self, inputs: NodeInputs) -> Tensor:
        """`[N, D]`. A known node's are held out, since any others would count its label twice."""
        places = self.known.nodes if inputs.places is None else inputs.places
        present = places >= 0
        nodes, held_out = places[present], self.held_out[present]
        known = Known(nodes, self.known.posterior[present])
        parts = self.learner.parts(inputs.edges, inputs.views, known)
        logits = self.blend(parts)
        if self.evidence is not None:  # the blend counts on labels nearby, and misleads without any
            alone = self.learner.first(parts[: len(VIEWS)])
            logits = alone.where(inputs.edges.apart(nodes)[:, None], logits)
        same = inputs.digest == self.digest and places.equal(self.known.nodes)
        if not same and self.evidence is not None and len(nodes) > 1:
            labels = nodes, self.evidence[present], Folds(self.groups).among(present)
            settings = self.ridges, self.learner.first
            held_out = self.blend(held_out_parts(inputs.edges, inputs.views, *labels, *settings))
        return logits.index_copy_(0, nodes, held_out)

    def profile(self, inputs: NodeInputs) -> Tensor:
        """Each node's features and the known posteriors, both spread by PageRank and centred."""
        places = self.known.nodes if inputs.places is None else inputs.places
        nodes, posterior = places[places >= 0], self.known.posterior[places >= 0]
        labels = torch.zeros(len(inputs.z), posterior.size(1))
        labels[nodes] = posterior - self.known.posterior.mean(0)
        return unit(torch.cat([inputs.views[0], 0.5 * unit(inputs.edges.smooth(labels))], 1))

    def state(self) -> dict[str, Any]:
        return stored_fields(self, "held_out digest evidence groups ridges") | {
            "learner": [[*map(list, self.learner.linears)], list(self.learner.first)],
            "blend": list(self.blend),
            "known": list(self.known),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        linears, first = state["learner"]
        learner = Learner([Linear(*linear) for linear in linears], Blend(*first))
        blend, known = Blend(*state["blend"]), Known(*state["known"])
        return replace(cls(**state), learner=learner, blend=blend, known=known)


@dataclass(frozen=True)
class Propagation(Member):
    """Ridge classifiers on views of each node, and the labels of its neighbours."""

    name = "propagation"
    settings: Settings | None = None

    def pilot(self, inputs: NodeInputs, problem: Problem) -> Tensor | None:
        """The ridges alone. Wrong labels must be known for such before they are propagated."""
        if not enough_labels(problem):
            return None
        nodes = problem.labelled
        parts = [_held_out(view, nodes, problem, _RIDGE) for view in inputs.views]
        logits = Blend.fit(parts, problem.evidence[nodes])(parts)
        return torch.zeros_like(problem.evidence).index_copy_(0, nodes, logits)

    def fit(self, inputs: NodeInputs, problem: Problem) -> MemberFit:
        nodes, classes = problem.labelled, problem.evidence.size(1)
        evidence, folds, fixed = problem.evidence[nodes], problem.folds.among(nodes), self.settings
        if fixed is None and not enough_labels(problem):
            fixed = Settings([_RIDGE] * len(VIEWS), _plain(VIEWS, classes), _plain(PARTS, classes))
        ridges, first = fixed[:2] if fixed else _choose(inputs.views, problem)
        parts = held_out_parts(inputs.edges, inputs.views, nodes, evidence, folds, ridges, first)
        blend = fixed.blend if fixed else steady_blend(parts, evidence)
        learner, _ = Learner.fit(inputs.views, nodes, evidence, folds.groups, ridges, first)
        held_out = blend(parts)
        known = Known(nodes, (held_out + evidence).softmax(1))
        refitting = inputs.digest, evidence, folds.groups, ridges
        predictor = PropagationPredictor(learner, blend, known, held_out, *refitting)
        logits, settings = predictor.logits(inputs), Settings(ridges, first, blend)
        report = {
            "ridges": dict(zip(VIEWS, ridges, strict=True)),
            "weights": dict(zip(PARTS, blend.weights.tolist(), strict=True)),
        }
        return MemberFit(predictor, logits, logits, problem.annotations.labelled, settings, report)


def enough_labels(problem: Problem) -> bool:
    return len(problem.labelled) >= FEWEST_PER_CLASS * problem.evidence.size(1)


def steady_blend(parts: Sequence[Tensor], evidence: Tensor) -> Blend:
    """The likeliest blend of held-out logits, shrunk towards that of the first part alone.

    With doubtful labels, k more weights fit mostly noise. As in James and Stein's estimator, they
    are multiplied by `1 − k / 2g`, where g is what they gain in log-likelihood.
    """
    whole, first = Blend.fit(parts, evidence), Blend.fit(parts[:1], evidence)
    gains = log_likelihoods(whole(parts), evidence) - log_likelihoods(first(parts[:1]), evidence)
    others = len(parts) - 1
    share = 1 - others / max(2 * float(gains.sum()), others)
    weights = torch.cat([first.weights, torch.zeros(others)])
    return Blend(weights.lerp(whole.weights, share), first.bias.lerp(whole.bias, share))


def _choose(features: Sequence[Tensor], problem: Problem) -> tuple[list[float], Blend]:
    """A ridge for each view, the default unless another gains a standard error; their blend."""
    labelled = problem.labelled
    nodes = labelled[problem.folds.groups[labelled].argsort(stable=True)[:_TRIAL_NODES]]
    evidence, ridges, parts = problem.evidence[nodes], [], []
    for view in features:
        tried = [_held_out(view, nodes, problem, ridge) for ridge in _RIDGES]
        found = torch.stack(
            [log_likelihoods(Blend.fit([z], evidence)([z]), evidence) for z in tried]
        )
        gains = found - found[_RIDGES.index(_RIDGE)]
        best = int((gains.mean(1) - gains.std(1) / len(nodes) ** 0.5).argmax())
        ridges.append(_RIDGES[best])
        parts.append(tried[best])
    return ridges, steady_blend(parts, evidence)


def _held_out(view: Tensor, nodes: Tensor, problem: Problem, ridge: float) -> Tensor:
    rows, folds = view[nodes], problem.folds.among(nodes)
    return held_out_logits(rows - rows.mean(0), problem.evidence[nodes], ridge, folds, _TRIAL_FOLDS)


def _plain(parts: tuple[str, ...], classes: int) -> Blend:
    """The blend where none can be fitted: smoothed features and propagated labels."""
    weights = [float(name in ("smoothed_features", "propagated_labels")) for name in parts]
    return Blend(torch.tensor(weights), torch.zeros(classes))
