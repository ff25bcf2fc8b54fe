"""A network for nodes as a member: ours, or the user's own. One is trained for each fold."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from gpcd.cgi import CGIError, masked_forward
from gpcd.ensemble.member import Member, MemberFit, Problem
from gpcd.errors import TrainingDiverged, UserError
from gpcd.graphs.adjacency import CSR, sparse_product
from gpcd.labels.calibration import Blend, log_likelihoods
from gpcd.members.folded import FOLDS, FoldModels, parts_of
from gpcd.members.propagation import NodeInputs, steady_blend
from gpcd.nn.given import copy_of, is_given, restored
from gpcd.nn.nodes import ResidualNodeNetwork
from gpcd.settings.groups import Config, build, target_of
from gpcd.system.progress import progress
from gpcd.system.seeding import seeded

FEATURE_KEYS = ("in_channels", "num_features", "num_node_features")
CLASS_KEYS = ("out_channels", "num_classes")
FEWEST_EPOCHS = 100
_MOST_EPOCHS, _PATIENCE, _JUDGED_EVERY = 300, 40, 5
_LR, _WEIGHT_DECAY, _AVERAGE = 0.01, 5e-4, 0.9
_BUDGET = {"cpu": 27e6, "cuda": 540e6}  # epochs × folds × size; on a CPU, about three minutes
_LABELS_PER_FEATURE, _FEWEST_FEATURES = 40, 16
_FEW_CLASSES = 8  # beyond which our network is twice as wide

Forward = Callable[[bool], Tensor]
"""Logits `[N, D]`, with the edges or with all of them cut."""


def effort(inputs: NodeInputs, classes: int, device: torch.device) -> tuple[int, int]:
    """How many folds, and at most how many epochs of each, the budget allows on this graph."""
    size = (len(inputs.z) + inputs.edges.matrix.nnz / 50) * (1 + (classes > _FEW_CLASSES))
    epochs = int(_BUDGET.get(device.type, _BUDGET["cpu"]) / size)
    return (
        (FOLDS, _MOST_EPOCHS)
        if epochs >= FOLDS * _MOST_EPOCHS
        else (3, min(epochs // 3, _MOST_EPOCHS))
    )


@dataclass(frozen=True)
class Blueprint:
    """How to build the network: ours from its `sizes`, or the user's from its `group`."""

    sizes: list[int]
    group: Config | None = None
    modules: Sequence[nn.Module] = ()

    def new(self) -> nn.Module:
        """A user's module starts afresh where it can, since it may have seen these labels."""
        if self.group is None:
            return ResidualNodeNetwork(*self.sizes)
        if is_given(self.group):
            module = copy_of(self.group, self.modules)
        elif isinstance(kind := target_of(self.group), type) and issubclass(kind, nn.Module):
            sizes = dict.fromkeys(FEATURE_KEYS, self.sizes[0]) | dict.fromkeys(
                CLASS_KEYS, self.sizes[1]
            )
            module = build(self.group, **{k: v for k, v in sizes.items() if k not in self.group})
        else:
            raise UserError(f"The member {self.group['_target_']} must subclass Module.")
        for part in module.modules():
            if hasattr(part, "reset_parameters") and all(
                p.requires_grad for p in part.parameters()
            ):
                part.reset_parameters()  # type: ignore[operator]
            if getattr(part, "cached", False):  # which would ignore other edges
                part.cached = False  # type: ignore[assignment]
        return module

    def bound(self, module: nn.Module, inputs: NodeInputs, device: torch.device) -> Forward:
        return (_ours if self.group is None else _theirs)(module, inputs, device)


@dataclass(frozen=True)
class FittedNetwork:
    """A `blend` of the `module`'s logits with the edges, and with all of them cut."""

    blueprint: Blueprint
    module: nn.Module
    device: torch.device
    blend: Blend

    @property
    def template(self) -> Any:
        return restored(self.blueprint.group, self.blueprint.modules) or "network"

    @torch.no_grad()
    def parts(self, inputs: NodeInputs, cut: bool = True) -> list[Tensor]:
        forward = self.blueprint.bound(self.module.eval(), inputs, self.device)
        whole = forward(True).log_softmax(1).cpu()
        return [whole, forward(False).log_softmax(1).cpu() if cut else whole]

    def logits(self, inputs: NodeInputs) -> Tensor:
        return self.blend(self.parts(inputs, bool(self.blend.weights[1])))

    def state(self) -> dict[str, Any]:
        return {
            "network": [self.blueprint.sizes, self.blueprint.group],
            "weights": {key: value.cpu() for key, value in self.module.state_dict().items()},
            "blend": list(self.blend),
        }

    @classmethod
    def from_state(
        cls, state: dict[str, Any], modules: Sequence[nn.Module], device: torch.device
    ) -> Self:
        sizes, group = state["network"]
        blueprint = Blueprint(sizes, group, modules)
        with seeded(0, "loading"):
            module = blueprint.new()
        try:
            module.load_state_dict(state["weights"])
        except RuntimeError as error:
            raise UserError(f"The stored weights do not fit this network: {error}") from error
        return cls(blueprint, module.to(device), device, Blend(*state["blend"]))


class Settings(NamedTuple):
    """How long each network trains, and the blend of its logits with and without edges."""

    epochs: int
    blend: Blend


@dataclass(frozen=True)
class NodeNetwork(Member):
    """Minimises `−log Σ_y softmax(z)_y P(labels | y)` by full-batch Adam, and averages its weights.

    Labels are never among its inputs, so a fold's labels cannot return through their neighbours.
    The first fold's held-out likelihood sets the number of epochs for all.

    Attributes:
        group: The user's network, from `(x, edge_index)` or a `Data` to logits. None is ours.
    """

    device: torch.device
    name: str = "network"
    group: Config | None = None
    modules: Sequence[nn.Module] = ()
    settings: Settings | None = None

    def fit(self, inputs: NodeInputs, problem: Problem) -> MemberFit:
        classes = problem.evidence.size(1)
        folds, epochs = effort(inputs, classes, self.device)
        parts, fixed = parts_of(problem, folds), self.settings
        train = partial(self._train, self._blueprint(inputs, problem), inputs, problem, parts)
        first, epochs = (
            train(0, fixed.epochs) if fixed else train(0, max(epochs, FEWEST_EPOCHS), True)
        )

        def cross_fit() -> MemberFit:
            models = [first, *(train(fold, epochs)[0] for fold in range(1, len(parts)))]
            unseen = [
                torch.stack(m.parts(inputs))[:, p] for m, (_, p) in zip(models, parts, strict=True)
            ]
            evidence = torch.cat([problem.evidence[part] for _, part in parts])
            blend = fixed.blend if fixed else steady_blend([*torch.cat(unseen, 1)], evidence)
            fit = FoldModels.fitted(
                [replace(m, blend=blend) for m in models], parts, inputs, problem
            )
            report = {"epochs": epochs, "folds": len(parts), "edges_cut": float(blend.weights[1])}
            return replace(fit, settings=Settings(epochs, blend), report={self.name: report})

        return replace(FoldModels.fitted([first], parts, inputs, problem), cross_fit=cross_fit)

    def _blueprint(self, inputs: NodeInputs, problem: Problem) -> Blueprint:
        """Ours reads only as many features as the labels can support."""
        classes = problem.evidence.size(1)
        if self.group is not None:
            return Blueprint([inputs.given.x.size(1), classes], self.group, self.modules)
        features = max(_FEWEST_FEATURES, len(problem.labelled) // _LABELS_PER_FEATURE)
        sizes = min(features, inputs.z.size(1)), inputs.structure.size(1), classes
        return Blueprint([*sizes, 32 * (1 + (classes > _FEW_CLASSES))])

    def _train(
        self,
        blueprint: Blueprint,
        inputs: NodeInputs,
        problem: Problem,
        parts: Sequence[tuple[Tensor, Tensor]],
        fold: int,
        epochs: int,
        select: bool = False,
    ) -> tuple[FittedNetwork, int]:
        """The network for a fold, and its epoch: the last, or the best if it is to `select`."""
        (seen, unseen), classes = parts[fold], problem.evidence.size(1)
        seen, evidence = seen.to(self.device), problem.evidence[seen].to(self.device)
        with seeded(problem.seed, self.name, fold, device=self.device), torch.enable_grad():
            module = blueprint.new().to(self.device)
            forward = blueprint.bound(module.train(), inputs, self.device)
            self._check(forward, (len(inputs.z), classes))
            decay = _WEIGHT_DECAY * (self.group is not None)
            adam = torch.optim.Adam(module.parameters(), _LR, weight_decay=decay, fused=True)
            average = AveragedModel(module, None, None, get_ema_multi_avg_fn(_AVERAGE), True).eval()
            judged = blueprint.bound(average.module, inputs, self.device)
            best, chosen, kept = -torch.inf, epochs, average.module
            for epoch in progress(
                range(1, epochs + 1), f"Training the {self.name}, fold {fold + 1}"
            ):
                adam.zero_grad()
                (loss := -log_likelihoods(forward(True)[seen], evidence).mean()).backward()
                adam.step()
                average.update_parameters(module)
                if epoch % _JUDGED_EVERY:
                    continue
                if not loss.isfinite():
                    raise TrainingDiverged(f"The member {self.name} diverged. Scale the features.")
                if select and (found := _likelihood(judged, unseen, problem)) > best:
                    best, chosen, kept = found, epoch, deepcopy(average.module)
                elif select and epoch >= chosen + _PATIENCE:
                    break
        plain = Blend(torch.tensor([1.0, 0.0]), torch.zeros(classes))
        return FittedNetwork(blueprint, kept, self.device, plain), chosen

    @torch.no_grad()
    def _check(self, forward: Forward, shape: tuple[int, int]) -> None:
        """This first call also gives lazy layers their sizes."""
        found = getattr(output := forward(True), "shape", type(output).__name__)
        if found != shape:
            raise UserError(
                f"The member {self.name} returns {found}. It must return logits {list(shape)}, "
                "with a row for each node and a column for each class."
            )


@torch.no_grad()
def _likelihood(forward: Forward, nodes: Tensor, problem: Problem) -> float:
    logits, evidence = [forward(True).cpu()[nodes]], problem.evidence[nodes]
    return float(log_likelihoods(Blend.fit(logits, evidence)(logits), evidence).sum())


def _ours(module: nn.Module, inputs: NodeInputs, device: torch.device) -> Forward:
    edges, (row, column) = inputs.edges, inputs.edges.ends().long()
    ptr, degree = torch.from_numpy(edges.matrix.indptr).long(), edges.degree[:, 0]
    mean, transpose = (
        CSR(*(part.to(device) for part in (ptr, column, edges.weight / degree[end])))
        for end in (row, column)
    )
    z, structure = inputs.z.to(device), inputs.structure.to(device)

    def forward(connected: bool) -> Tensor:
        if connected:
            return module(z, structure, lambda h: sparse_product(mean, h, transpose))
        return module(z, torch.zeros_like(structure), torch.zeros_like)

    return forward


def _theirs(module: nn.Module, inputs: NodeInputs, device: torch.device) -> Forward:
    """With the features and edges as the user gave them."""
    from torch_geometric.data import Data

    x, edge_index, weight = inputs.given
    embeds = any(isinstance(part, nn.Embedding) for part in module.modules())
    x = x.to_dense() if embeds and not x.is_floating_point() else x.to_dense().float()
    data = Data(x, edge_index, edge_weight=None if weight is None else weight.float()).to(device)
    try:
        forward = masked_forward(module, data)
    except CGIError as error:
        raise UserError(str(error)) from error
    return lambda connected: forward(torch.full(edge_index.shape[1:], connected, device=device))
