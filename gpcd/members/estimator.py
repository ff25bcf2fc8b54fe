"""Any classifier of scikit-learn as a member. skops stores it, so that nothing is unpickled."""

import pkgutil
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import sklearn
import torch
from sklearn.base import clone
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.utils.validation import has_fit_parameter
from torch import Tensor

from gpcd.ensemble.member import Member, MemberFit, Predictor, Problem
from gpcd.errors import UserError
from gpcd.graphs import PackedGraphs
from gpcd.members.folded import FoldModels, parts_of
from gpcd.system.seeding import derive_seed, generator

Trusted = Collection[str] | Literal[True]
"""The names of further types that a stored classifier may hold. True trusts all."""

_FLOOR = 0.03  # spread over the classes, so that a probability of 0 has a logarithm
_LEAST_WEIGHT = 0.2  # of a class, as a share of the likeliest one's, to be learned from
_PROBES = 8
# What skops leaves out of its own list, although scikit-learn's classifiers are made of it.
_HELPERS = tuple(
    f"sklearn.{module}"
    for module in (
        "calibration", "ensemble", "feature_selection", "gaussian_process", "metrics",
        "model_selection", "neighbors", "neural_network", "tree", "_loss",
    )
)  # fmt: skip


def rows_of(inputs: Any, own_width: int | None) -> Tensor:
    """A row for each item.

    A node has its four views. A graph has the mean and the maximum of its nodes' features, the log
    of its size, and its descriptors; or, given an `own_width`, the first features of its one node.
    """
    if not isinstance(inputs, PackedGraphs):
        return torch.cat(inputs.views, 1)
    mean, most = (torch.segment_reduce(inputs.x, s, lengths=inputs.sizes) for s in ("mean", "max"))
    if own_width:
        return mean[:, :own_width]
    parts = mean, most, inputs.sizes.log()[:, None], inputs.descriptors
    return torch.cat([part.float() for part in parts if part is not None], 1)


@dataclass(frozen=True)
class FittedEstimator:
    """A `classifier` of some of the D `classes`. A few `probes`, its rows, test it once loaded."""

    classifier: Any
    classes: int
    own_width: int | None
    probes: Tensor

    @property
    def template(self) -> Any:
        return clone(self.classifier)

    def logits(self, inputs: Any) -> Tensor:
        return self._of_rows(rows_of(inputs, self.own_width))

    def _of_rows(self, rows: Tensor) -> Tensor:
        model, x = self.classifier, rows.numpy()
        if hasattr(model, "predict_proba"):
            shares = torch.as_tensor(model.predict_proba(x))
        elif hasattr(model, "decision_function"):
            scores = torch.as_tensor(model.decision_function(x))
            shares = (scores if scores.dim() == 2 else torch.stack([-scores, scores], 1)).softmax(1)
        else:
            shares = torch.from_numpy(np.equal.outer(model.predict(x), model.classes_))
        found = torch.zeros(len(rows), self.classes)
        found[:, torch.as_tensor(model.classes_)] = shares.float().nan_to_num()
        return (found + _FLOOR / self.classes).log()

    def state(self) -> dict[str, Any]:
        from skops.io import dumps

        return {
            "skops": torch.frombuffer(bytearray(dumps(self.classifier)), dtype=torch.uint8),
            "version": sklearn.__version__,
            "classes": self.classes,
            "own_width": self.own_width,
            "probes": self.probes,
            "logits": self._of_rows(self.probes),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], trusted: Trusted) -> Self:
        """It opens under any release of scikit-learn that predicts the same for the probes."""
        from skops.io import get_untrusted_types, loads

        content = state["skops"].numpy().tobytes()
        further = get_untrusted_types(data=content)
        strange = [n for n in further if not (trusted is True or n in trusted or _is_helper(n))]
        if strange:
            raise UserError(
                "A classifier in this model needs types from outside scikit-learn. If you trust "
                f"the file and those types, load it with trusted={strange}."
            )
        remedy = (
            f"A classifier in this model was fitted with scikit-learn {state['version']}, and does "
            f"not work alike under {sklearn.__version__}. Install that release, or train again."
        )
        try:
            with warnings.catch_warnings(action="ignore", category=InconsistentVersionWarning):
                classifier = loads(content, trusted=further)
            fitted = cls(classifier, state["classes"], state["own_width"], state["probes"])
            logits = fitted._of_rows(fitted.probes)
        except (AttributeError, ImportError, KeyError, TypeError, ValueError) as error:
            raise UserError(remedy) from error
        if not logits.exp().allclose(state["logits"].exp(), atol=1e-3):
            raise UserError(remedy)
        return fitted


@dataclass(frozen=True)
class Estimator(Member):
    """Fits a copy of the `classifier` for each fold.

    It learns each item's likely classes, weighted by their posteriors. One that takes no weights
    learns a class drawn from the posterior. An earlier member's opinion is part of that posterior.

    Attributes:
        own_width: For graphs: how many of the first node features are not structural.
    """

    name: str
    classifier: Any
    own_width: int = 0

    def fit(self, inputs: Any, problem: Problem) -> MemberFit:
        single = isinstance(inputs, PackedGraphs) and len(inputs.x) == len(inputs)
        own_width = self.own_width if single and inputs.descriptors is None else None
        rows, parts, models = rows_of(inputs, own_width), parts_of(problem), list[Predictor]()
        for fold, (seen, _) in enumerate(parts):
            opinion = 0 if problem.teacher is None else problem.teacher(seen)[seen]
            posterior = (problem.evidence[seen] + opinion).softmax(1)
            fitted = self._fitted(rows[seen], posterior, derive_seed(problem.seed, self.name, fold))
            models.append(
                FittedEstimator(fitted, posterior.size(1), own_width, rows[seen[:_PROBES]])
            )
        return FoldModels.fitted(models, parts, inputs, problem)

    def _fitted(self, rows: Tensor, posterior: Tensor, seed: int) -> Any:
        model = clone(self.classifier)
        unset = [key for key, value in model.get_params().items() if value is None]
        model.set_params(**{key: seed % 2**31 for key in unset if key.endswith("random_state")})
        name, last = model.steps[-1] if hasattr(model, "steps") else ("", model)
        weights = posterior * (posterior >= _LEAST_WEIGHT * posterior.amax(1, keepdim=True))
        item, label = weights.nonzero().T
        arguments = {f"{name}__sample_weight".lstrip("_"): weights[item, label].numpy()}
        if len(item) == len(rows):
            arguments = {}
        elif not has_fit_parameter(last, "sample_weight"):
            item, arguments = torch.arange(len(rows)), {}
            label = torch.multinomial(weights, 1, generator=generator(seed, "labels"))[:, 0]
        try:
            return model.fit(rows[item].numpy(), label.numpy(), **arguments)
        except ValueError as error:
            raise UserError(
                f"The member {self.name} fails on {rows.size(1)} standardised features: {error}"
            ) from error


def _is_helper(name: str) -> bool:
    try:
        return name.startswith(_HELPERS) and pkgutil.resolve_name(name).__module__.startswith(
            _HELPERS
        )
    except (AttributeError, ImportError):
        return False
