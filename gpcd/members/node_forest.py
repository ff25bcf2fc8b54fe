"""A forest on each node's place in the graph, and on the leading coordinates of its views."""

from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.ensemble.member import Member, MemberFit, Predictor, Problem
from gpcd.members.folded import FoldModels, parts_of
from gpcd.members.forest import Forest
from gpcd.members.propagation import NodeInputs
from gpcd.system.seeding import derive_seed

_TREES, _LEADING = 64, 16


def _rows(inputs: NodeInputs) -> Tensor:
    *features, degrees = inputs.views
    return torch.cat([inputs.structure, degrees, *(view[:, :_LEADING] for view in features)], 1)


@dataclass(frozen=True)
class FittedForest:
    forest: Forest

    def logits(self, inputs: NodeInputs) -> Tensor:
        return self.forest(_rows(inputs))

    def state(self) -> dict[str, Any]:
        return {"forest": self.forest.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Forest(**state["forest"]))


class NodeForest(Member):
    """Where edges join unlike nodes, the class can follow the degrees in ways that no line does."""

    name = "forest"

    def fit(self, inputs: NodeInputs, problem: Problem) -> MemberFit:
        rows, parts, models = _rows(inputs), parts_of(problem), list[Predictor]()
        for fold, (seen, _) in enumerate(parts):
            labels = problem.evidence[seen].softmax(1), problem.folds.among(seen).groups
            seed = derive_seed(problem.seed, self.name, fold)
            models.append(FittedForest(Forest.fit(rows[seen], *labels, seed, _TREES)[0]))
        return FoldModels.fitted(models, parts, inputs, problem)
