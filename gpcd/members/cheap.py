"""The cheap learner: kernel ridge regression and a forest on pooled features."""

import logging
from collections.abc import Collection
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
from gpcd.members.forest import MOST_DRAWS, Forest
from gpcd.members.kernels import Kernel, Kind
from gpcd.members.ridge import fit_ridge, held_out_logits
from gpcd.members.views import Views
from gpcd.system.progress import progress
from gpcd.system.seeding import derive_seed, generator
from gpcd.system.spill import Rows, stacked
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
_MOST_ITEMS = 50_000  # that it learns from, which bounds its memory
_ITEMS_FOR_ALL_FOLDS = 5000  # beyond which fewer folds leave enough to learn from
_DRAWS_TIMES_CLASSES = 40_000  # with few classes, a tree of the same size can draw more
_PROFILE_RANK = 128
_CPU = torch.device("cpu")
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
    The kernels run on `device`.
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
    device: torch.device = _CPU

    def logits(self, graphs: PackedGraphs) -> Tensor:
        """`[G, D]`, for graphs with the network's input features."""
        names = {*self.names, *self.forest_views}
        if {"fingerprint", "descriptors"} & names and graphs.descriptors is None:
            raise UserError(
                "The model reads molecules' descriptors. Give it SMILES, as in training."
            )
        placed = replace(self, kernels=[kernel.to(self.device) for kernel in self.kernels])
        return torch.cat([placed._of_rows(rows) for rows in self.views.chunks(graphs, names)])

    def profile(self, graphs: PackedGraphs) -> Tensor | None:
        """The principal components of the mean features, and of the view that predicts best."""

        def of_rows(rows: dict[str, Tensor]) -> Tensor:
            parts = [unit(each.apply(rows[name])) for name, each in self.embeddings.items()]
            return unit(torch.cat(parts, 1)).half()

        if not self.embeddings:
            return None
        return stacked(map(of_rows, self.views.chunks(graphs, self.embeddings)))

    def _of_rows(self, rows: dict[str, Tensor]) -> Tensor:
        logits = self.bias
        for name, kernel, weight in zip(self.names, self.kernels, self.coefficients, strict=True):
            logits = logits + (kernel(rows[name]) @ weight.to(self.device)).cpu()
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
    def from_state(cls, state: dict[str, Any], device: torch.device = _CPU) -> Self:
        kernels = [Kernel(**kernel) for kernel in state["kernels"]]
        forest = state["forest"] and Forest(**state["forest"])
        embeddings = {name: Embedding(**each) for name, each in state.get("embeddings", {}).items()}
        parts: dict[str, Any] = {"kernels": kernels, "forest": forest, "embeddings": embeddings}
        return replace(cls(**state | parts), views=Views(**state["views"]), device=device)


class Workbench:
    """The views and kernels of some graphs. They read no label, so several targets share them.

    Attributes:
        items: The positions `[n]` of the labelled graphs that are learned from, in a random order.
            Of more than 50,000 they are a random sample of whole groups.
    """

    def __init__(
        self, graphs: PackedGraphs, labelled: Tensor, problem: Problem, learner: "CheapLearner"
    ) -> None:
        self.random, self.seed = generator(problem.seed, "cheap"), problem.seed
        items = labelled[torch.randperm(len(labelled), generator=self.random)]
        fold = problem.folds.among(items).cut(len(items))  # about its group's place in the order
        taken = fold <= fold.sort().values[:_MOST_ITEMS][-1]
        self.graphs, self.items, self.device = graphs, items[taken], learner.device
        sample = graphs.select(self.items[:_TRIAL_GRAPHS])
        self.views = Views.fit(sample, learner.own_width, self.random)
        self.names, self._rows = self.views.names(sample), dict[str, Tensor]()
        self.mapped, self.embedding = lru_cache(6)(self._mapped), cache(self._embedding)

    def rows(self, names: Collection[str]) -> dict[str, Tensor]:
        """Those views of the `items`. Each is computed when it is first needed."""
        if missing := {name: Rows() for name in names if name not in self._rows}:
            for part in progress(self.items.split(_TRIAL_GRAPHS), "Pooling features"):
                for name, view in self.views(self.graphs.select(part), missing).items():
                    missing[name].append(view)
            self._rows |= {name: rows.whole() for name, rows in missing.items()}
        return {name: self._rows[name] for name in names}

    def _mapped(
        self, view: str, kind: Kind, rank: int
    ) -> tuple[Kernel, tuple[Tensor, Tensor, Tensor]]:
        """A kernel, and its `features` of the `items`, which are on the device."""
        kernel = _kernel(self._rows[view], Choice(view, kind, 0), rank)
        return kernel, kernel.to(self.device).features(self._rows[view])

    def _embedding(self, view: str) -> Embedding:
        return Embedding.fit(self._rows[view][:_TRIAL_GRAPHS], self.seed, _PROFILE_RANK)


@dataclass(frozen=True)
class CheapLearner(Member):
    """Chooses kernels and ridges by held-out likelihood, and fits them to the labelled graphs.

    Attributes:
        own_width: How many of the first node features are not structural.
        progress: Whether to say that it starts.
        device: Where the kernels and ridges run. The views and the forest stay on the CPU.
        bench: One that it shares with other targets.
    """

    name = "cheap learner"
    own_width: int
    progress: bool = False
    device: torch.device = _CPU
    settings: Settings | None = None
    bench: Workbench | None = None

    def fit(self, graphs: PackedGraphs, problem: Problem) -> MemberFit:
        if self.progress:
            logging.getLogger(__name__).info("Fitting the cheap learner")
        bench, fixed, labelled = self.bench, self.settings, problem.annotations.labelled
        # The sample of a shared one can have few labels of this target.
        if not bench or labelled[bench.items].sum() < min(len(problem.labelled), _TRIAL_GRAPHS):
            bench = Workbench(graphs, problem.labelled, problem, self)
        own = labelled[bench.items]
        items = bench.items[own]
        evidence, folds = problem.evidence[items], problem.folds.among(items)
        budget = min(1, _MANY_CLASSES / evidence.size(1))
        rank = max(_TRIAL_RANK // 2, int(_RANK * budget))
        choices = fixed.choices if fixed else _choose(bench, own, evidence, folds, rank)
        names = tuple(name for name in _FOR_THE_FOREST if name in bench.names) or ("mean",)
        rows = bench.rows(["mean", *(c.view for c in choices), *names * (budget == 1)])
        if budget == 1:  # before the kernels, so that its copy of the views is gone by then
            seed = derive_seed(problem.seed, "forest")
            forest, out_of_bag = Forest.fit(
                _by_column(rows, names, own),
                evidence.softmax(1),
                folds.groups,
                seed,
                most_draws=max(MOST_DRAWS, _DRAWS_TIMES_CLASSES // evidence.size(1)),
            )

        count = max(3, int(_FOLDS * min(budget, _ITEMS_FOR_ALL_FOLDS / len(items))))
        found = [bench.mapped(c.view, c.kind, rank) for c in choices]
        maps = [(x if own.all() else x[own], *rest) for _, (x, *rest) in found]
        ridges = [(m[0], c.ridge) for m, c in zip(maps, choices, strict=True)]
        placed = evidence.to(self.device)
        unseen = [held_out_logits(x, placed, ridge, folds, count).cpu() for x, ridge in ridges]
        blend = fixed.kernels if fixed else Blend.fit(unseen, evidence)
        coefficients, bias = [], blend.bias
        for (x, matrix, shift), c, weight, judged in zip(
            maps, choices, blend.weights.tolist(), unseen, strict=True
        ):
            linear, left_out = fit_ridge(x, placed, c.ridge, folds.groups)
            # The weight was fitted to the folds' logits, so this fit must be no sharper than they.
            damping = min(1, float(_spread(judged)) / max(float(_spread(left_out)), 1e-12))
            coefficients.append((weight * damping * matrix @ linear.weight).cpu())
            bias = bias + weight * (damping * shift @ linear.weight + linear.bias).cpu()
        predictor = CheapPredictor(
            bench.views,
            [c.view for c in choices],
            [kernel for kernel, _ in found],
            coefficients,
            bias,
            embeddings={name: bench.embedding(name) for name in ("mean", choices[0].view)},
            device=self.device,
        )
        held_out, outer = blend(unseen), None
        if budget == 1:
            outer = (fixed and fixed.with_forest) or Blend.fit([held_out, out_of_bag], evidence)
            if outer.weights[1]:
                predictor = predictor.with_forest(forest, names, outer)
                held_out = outer([held_out, out_of_bag])
        logits = predictor.logits(graphs)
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
            partial(_refitted, ridges, blend, items, problem, logits),
        )


def _refitted(
    ridges: list[tuple[Tensor, float]],
    blend: Blend,
    items: Tensor,
    problem: Problem,
    logits: Tensor,
    seen: Tensor,
) -> Tensor:
    """The kernels' logits `[G, D]` from the labels of `seen` alone.

    Graphs that are not among the `items` keep their `logits`, which never saw their labels.
    """
    inside, members = torch.isin(items, seen), []
    evidence, groups = problem.evidence[items[inside]], problem.folds.among(items[inside]).groups
    for features, ridge in ridges:
        linear, left_out = fit_ridge(features[inside], evidence.to(features.device), ridge, groups)
        members.append(linear(features).cpu().index_put_((inside,), left_out.cpu()))
    return logits.index_put((items,), blend(members))


def _by_column(rows: dict[str, Tensor], names: tuple[str, ...], own: Tensor) -> Tensor:
    """`_joined(rows, names)[own]`, with each column in one piece, as the trees read it."""
    joined, start = torch.empty(sum(rows[name].size(1) for name in names), int(own.sum())).T, 0
    for part in own.nonzero().flatten().split(256):
        joined[start : start + len(part)] = _joined({n: rows[n][part] for n in names}, names)
        start += len(part)
    return joined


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
    bench: Workbench, own: Tensor, evidence: Tensor, folds: Folds, rank: int
) -> list[Choice]:
    """In a small trial, the kernels that count most in a blend of all, each at its best ridge."""
    trial, features = _balanced(evidence, bench.random), {}
    evidence, folds, rank = evidence[trial], folds.among(trial), min(rank, _TRIAL_RANK)
    placed = evidence.to(bench.device)

    def held_out(x: Tensor, ridge: float) -> Tensor:
        return held_out_logits(x, placed, ridge, folds, _TRIAL_FOLDS).cpu()

    rows = bench.views(bench.graphs.select(bench.items[own][trial]), bench.names)
    for view, sample in rows.items():
        for kind in _KINDS[view]:
            if kind != "laplace" or sample.size(1) <= _WIDEST_LAPLACE:
                choice = Choice(view, kind, _RIDGES[0])
                kernel = _kernel(sample, choice, rank).to(bench.device)
                features[choice] = kernel.features(sample)[0]
    tried = {c: held_out(x, c.ridge) for c, x in features.items()}
    spreads = torch.stack([*map(_spread, tried.values())])
    influence = Blend.fit(list(tried.values()), evidence).weights * spreads
    leading = influence.argsort(descending=True, stable=True)[:_MOST_KERNELS]
    kept = [list(tried)[k] for k in leading if influence[k] >= _LEAST_SHARE * influence.max()]

    def likelihood(choice: Choice, ridge: float) -> float:
        logits = tried[choice]
        if ridge != choice.ridge:
            logits = held_out(features[choice], ridge)
        return float(log_likelihoods(Blend.fit([logits], evidence)([logits]), evidence).sum())

    return [c._replace(ridge=max(_RIDGES, key=lambda ridge: likelihood(c, ridge))) for c in kept]
