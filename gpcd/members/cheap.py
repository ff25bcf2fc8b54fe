"""The cheap learner: kernel ridge regression and a forest on pooled features. It runs on a CPU."""

import logging
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from gpcd.ensemble.folds import Folds
from gpcd.ensemble.member import Member, MemberFit, Problem
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.labels.calibration import Blend, log_likelihoods
from gpcd.members.embedding import Embedding, unit
from gpcd.members.forest import Forest
from gpcd.members.kernels import Kernel, Kind
from gpcd.members.ridge import fit_ridge, held_out_logits
from gpcd.members.views import Views
from gpcd.system.seeding import derive_seed, generator
from gpcd.system.storage import stored_fields

_KINDS: dict[str, list[Kind]] = {
    "mean": ["linear", "gaussian", "laplace"],
    "summary": ["gaussian", "laplace"],
    "structure": ["laplace"],
    "histogram": ["laplace"],
    "coarse": ["linear", "gaussian"],
    "fine": ["gaussian"],
    "fingerprint": ["tanimoto"],
    "descriptors": ["linear", "laplace"],
}
_ON_ONE_SCALE = ("coarse", "fine", "fingerprint")
_WIDEST_LAPLACE = 512  # it has no fast matrix product
_RIDGES = (0.15, 0.02, 1.0, 6.0)
_TRIAL_GRAPHS, _TRIAL_RANK, _TRIAL_FOLDS = 1500, 256, 3
_RANK, _FOLDS = 1024, 8
_PROFILE_RANK = 128
_MOST_KERNELS, _LEAST_SHARE = 3, 0.1
_MANY_CLASSES = 128  # beyond which rank and folds shrink and no forest grows, to bound the cost
_FOR_THE_FOREST = ("summary", "histogram", "fingerprint", "descriptors")


class Choice(NamedTuple):
    view: str
    kind: Kind
    ridge: float


class Settings(NamedTuple):
    """The kernels, the blend of their logits, and the blend of that with the forest's."""

    choices: list[Choice]
    kernels: Blend
    with_forest: Blend | None


@dataclass(frozen=True)
class CheapPredictor:
    """Logits `Σ_k kernels[k](view names[k]) coefficients[k] + bias + forest_weight forest`.

    The forest reads the `forest_views` side by side. `embeddings` turn views into the profile.
    """

    views: Views
    names: list[str]
    kernels: list[Kernel]
    coefficients: list[Tensor]
    bias: Tensor
    forest: Forest | None = None
    forest_views: tuple[str, ...] = ()
    forest_weight: float = 0.0
    embeddings: dict[str, Embedding] = field(default_factory=dict)

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]`, for graphs with the network's input features."""
        names = {*self.names, *self.forest_views}
        if {"fingerprint", "descriptors"} & names and graphs.descriptors is None:
            raise UserError(
                "The model reads molecules' descriptors. Give it SMILES, as in training."
            )
        return self.of_rows(self.views(graphs, names))

    def profile(self, graphs: PackedGraphs) -> Tensor | None:
        """The principal components of the mean features, and of the view that predicts best."""
        rows = self.views(graphs, self.embeddings) if self.embeddings else {}
        parts = [unit(self.embeddings[name].apply(view)) for name, view in rows.items()]
        return unit(torch.cat(parts, 1)) if parts else None

    def of_rows(self, rows: dict[str, Tensor]) -> Tensor:
        logits = self.bias
        for name, kernel, weight in zip(self.names, self.kernels, self.coefficients, strict=True):
            logits = logits + torch.cat([kernel(part) @ weight for part in rows[name].split(4096)])
        if self.forest is not None:
            logits = logits + self.forest_weight * self.forest(_joined(rows, self.forest_views))
        return logits

    def with_forest(self, forest: Forest, views: tuple[str, ...], blend: Blend) -> Self:
        """The `blend` of these kernels and a forest."""
        own, weight = blend.weights.tolist()
        scaled = [own * coefficients for coefficients in self.coefficients]
        kernels = replace(self, coefficients=scaled, bias=own * self.bias + blend.bias)
        return replace(kernels, forest=forest, forest_views=views, forest_weight=weight)

    def state(self) -> dict[str, Any]:
        kernel = "kind centre scale compressed landmarks reach"
        return stored_fields(self, "names coefficients bias forest_views forest_weight") | {
            "views": stored_fields(self.views, "own axes waves sparse levels"),
            "kernels": [stored_fields(each, kernel) for each in self.kernels],
            "forest": self.forest and self.forest.state(),
            "embeddings": {name: each.state() for name, each in self.embeddings.items()},
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        kernels = [Kernel(**kernel) for kernel in state["kernels"]]
        forest = state["forest"] and Forest(**state["forest"])
        embeddings = {name: Embedding(**each) for name, each in state.get("embeddings", {}).items()}
        parts: dict[str, Any] = {"kernels": kernels, "forest": forest, "embeddings": embeddings}
        return replace(cls(**state | parts), views=Views(**state["views"]))


class Workbench:
    """The views and kernels of some graphs. They read no label, so several targets share them.

    Attributes:
        items: The positions `[n]` of the labelled graphs, in a random order.
        everyone: Each view of all graphs.
    """

    def __init__(self, graphs: PackedGraphs, labelled: Tensor, own_width: int, seed: int) -> None:
        self.random, self.seed = generator(seed, "cheap"), seed
        self.items = labelled[torch.randperm(len(labelled), generator=self.random)]
        sample = graphs.select(self.items[:_TRIAL_GRAPHS])
        self.views = Views.fit(sample, own_width, self.random)
        self.everyone = self.views(graphs, self.views.names(sample))
        self.mapped, self.embedding = lru_cache(6)(self._mapped), cache(self._embedding)

    def _mapped(
        self, view: str, kind: Kind, rank: int
    ) -> tuple[Kernel, tuple[Tensor, Tensor, Tensor]]:
        """A kernel, and its `features` of the `items`."""
        rows = self.everyone[view][self.items]
        kernel = _kernel(rows, Choice(view, kind, 0), rank)
        return kernel, kernel.features(rows)

    def _embedding(self, view: str) -> Embedding:
        return Embedding.fit(
            self.everyone[view][self.items[:_TRIAL_GRAPHS]], self.seed, _PROFILE_RANK
        )


@dataclass(frozen=True)
class CheapLearner(Member):
    """Chooses kernels and ridges by held-out likelihood, and fits them to the labelled graphs.

    Attributes:
        own_width: How many of the first node features are not structural.
        progress: Whether to say that it starts.
        bench: One that it shares with other targets.
    """

    name = "cheap learner"
    own_width: int
    progress: bool = False
    settings: Settings | None = None
    bench: Workbench | None = None

    def fit(self, graphs: PackedGraphs, problem: Problem) -> MemberFit:
        if self.progress:
            logging.getLogger(__name__).info("Fitting the cheap learner")
        bench = self.bench or Workbench(graphs, problem.labelled, self.own_width, problem.seed)
        random, fixed, views, everyone = bench.random, self.settings, bench.views, bench.everyone
        own = problem.annotations.labelled[bench.items]
        items = bench.items[own]
        evidence, folds = problem.evidence[items], problem.folds.among(items)
        rows = {name: view[items] for name, view in everyone.items()}
        budget = min(1, _MANY_CLASSES / evidence.size(1))
        rank, count = max(_TRIAL_RANK // 2, int(_RANK * budget)), max(3, int(_FOLDS * budget))
        choices = fixed.choices if fixed else _choose(rows, evidence, folds, rank, random)

        found = [bench.mapped(c.view, c.kind, rank) for c in choices]
        kernels = [kernel for kernel, _ in found]
        maps = [(x if own.all() else x[own], *rest) for _, (x, *rest) in found]
        ridges = [(m[0], c.ridge) for m, c in zip(maps, choices, strict=True)]
        unseen = [held_out_logits(x, evidence, ridge, folds, count) for x, ridge in ridges]
        blend = fixed.kernels if fixed else Blend.fit(unseen, evidence)
        coefficients, bias = [], blend.bias
        for (x, matrix, shift), c, weight, judged in zip(
            maps, choices, blend.weights, unseen, strict=True
        ):
            linear, left_out = fit_ridge(x, evidence, c.ridge, folds.groups)
            # The weight was fitted to the folds' logits, so this fit must be no sharper than they.
            damping = (_spread(judged) / _spread(left_out).clamp_min(1e-12)).clamp_max(1)
            coefficients.append(weight * damping * matrix @ linear.weight)
            bias = bias + weight * (damping * shift @ linear.weight + linear.bias)
        predictor = CheapPredictor(views, [c.view for c in choices], kernels, coefficients, bias)
        embeddings = {name: bench.embedding(name) for name in ("mean", choices[0].view)}
        predictor = replace(predictor, embeddings=embeddings)
        held_out, outer = blend(unseen), None

        if budget == 1:
            names = tuple(name for name in _FOR_THE_FOREST if name in rows) or ("mean",)
            seed = derive_seed(problem.seed, "forest")
            forest, out_of_bag = Forest.fit(
                _joined(rows, names), evidence.softmax(1), folds.groups, seed
            )
            outer = (fixed and fixed.with_forest) or Blend.fit([held_out, out_of_bag], evidence)
            if outer.weights[1]:
                predictor = predictor.with_forest(forest, names, outer)
                held_out = outer([held_out, out_of_bag])
        logits = predictor.of_rows(everyone)
        weighted = zip(choices, blend.weights.tolist(), strict=True)
        report = {
            "kernels": [c._asdict() | {"weight": round(weight, 3)} for c, weight in weighted],
            "forest": round(predictor.forest_weight, 3),
        }
        return MemberFit(
            predictor,
            logits,
            logits.index_put((items,), held_out),
            problem.annotations.labelled,
            Settings(choices, blend, outer),
            report,
            partial(_refitted, ridges, blend, items, problem),
        )


def _refitted(
    ridges: list[tuple[Tensor, float]], blend: Blend, items: Tensor, problem: Problem, seen: Tensor
) -> Tensor:
    """The kernels' logits `[G, D]` from the labels of `seen` alone, a part of `items`."""
    inside, members = torch.isin(items, seen), []
    evidence, groups = problem.evidence[items[inside]], problem.folds.among(items[inside]).groups
    for features, ridge in ridges:
        linear, left_out = fit_ridge(features[inside], evidence, ridge, groups)
        members.append(linear(features).index_put_((inside,), left_out))
    return torch.zeros_like(problem.evidence).index_put_((items,), blend(members))


def _spread(logits: Tensor) -> Tensor:
    return logits.var(0, correction=0).mean().sqrt()


def _joined(rows: dict[str, Tensor], names: tuple[str, ...]) -> Tensor:
    return torch.cat([rows[name] for name in names], 1)


def _kernel(rows: Tensor, choice: Choice, rank: int) -> Kernel:
    return Kernel.fit(rows, choice.kind, rank, choice.view not in _ON_ONE_SCALE)


def _balanced(evidence: Tensor, random: torch.Generator) -> Tensor:
    """The rows for the trial, in order. Classes take turns, so that a rare one is not left out."""
    labels = torch.multinomial(evidence.softmax(1), 1, generator=random)[:, 0]
    ordered, order = labels.sort(stable=True)
    turn = torch.arange(len(labels)) - torch.searchsorted(ordered, ordered)
    return order[turn.argsort(stable=True)[:_TRIAL_GRAPHS]].sort().values


def _choose(
    rows: dict[str, Tensor], evidence: Tensor, folds: Folds, rank: int, random: torch.Generator
) -> list[Choice]:
    """In a small trial, the kernels that count most in a blend of all, each at its best ridge."""
    trial, features = _balanced(evidence, random), {}
    evidence, rank = evidence[trial], min(rank, _TRIAL_RANK)
    held_out = partial(held_out_logits, folds=folds.among(trial), count=_TRIAL_FOLDS)
    for view, sample in ((view, values[trial]) for view, values in rows.items()):
        for kind in _KINDS[view]:
            if kind != "laplace" or sample.size(1) <= _WIDEST_LAPLACE:
                choice = Choice(view, kind, _RIDGES[0])
                features[choice] = _kernel(sample, choice, rank).features(sample)[0]
    tried = {c: held_out(x, evidence, c.ridge) for c, x in features.items()}
    spreads = torch.stack([*map(_spread, tried.values())])
    influence = Blend.fit(list(tried.values()), evidence).weights * spreads
    leading = influence.argsort(descending=True, stable=True)[:_MOST_KERNELS]
    kept = [list(tried)[k] for k in leading if influence[k] >= _LEAST_SHARE * influence.max()]

    def likelihood(choice: Choice, ridge: float) -> float:
        logits = tried[choice]
        if ridge != choice.ridge:
            logits = held_out(features[choice], evidence, ridge)
        return float(log_likelihoods(Blend.fit([logits], evidence)([logits]), evidence).sum())

    return [c._replace(ridge=max(_RIDGES, key=lambda ridge: likelihood(c, ridge))) for c in kept]
