"""A fitted ensemble: it predicts, resolves labels, and takes new ones."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.ensemble.items import Items
from gpcd.ensemble.member import Predictor, Profiler
from gpcd.ensemble.sets import Conformal
from gpcd.errors import UserError
from gpcd.labels.annotations import Annotations
from gpcd.labels.calibration import Blend
from gpcd.labels.clues import Clues
from gpcd.labels.correction import Correction
from gpcd.labels.model import LabelModel
from gpcd.review.order import review_order

State = dict[str, Any]
_AUDIT_FOLDS, _ENOUGH_ANSWERS = 5, 100


@dataclass(frozen=True)
class Ensemble:
    """One or more members, with the label model.

    Attributes:
        members: By name, in the order of the blend's weights.
        conformal: For prediction sets, if some items were held out to calibrate them.
        items: The items that it was fitted on. Some stored models have none.
        correction: What the answers have taught about the resolved labels, if anything.
    """

    members: Mapping[str, Predictor]
    blend: Blend
    labels: LabelModel
    conformal: Conformal | None
    items: Items | None
    correction: Correction | None = None

    @property
    def weights(self) -> dict[str, float]:
        return dict(zip(self.members, self.blend.weights.tolist(), strict=True))

    def without(self, names: Collection[str]) -> Self:
        """The same predictions from fewer members, if those `names` have no weight."""
        members = {name: member for name, member in self.members.items() if name not in names}
        weights = self.blend.weights[[name in members for name in self.members]]
        return replace(self, members=members, blend=self.blend._replace(weights=weights))

    def logits(self, inputs: Any) -> Tensor:
        """`[N, D]`. Members without weight are not run, unless none has any."""
        used = {name: w for name, w in self.weights.items() if w} or self.weights
        return sum((w * self.members[n].logits(inputs) for n, w in used.items()), self.blend.bias)

    def sets(self, probabilities: Tensor, coverage: float, apart: Tensor | None = None) -> Tensor:
        """Prediction sets, bool `[N, D]`, for the softmax of `logits`; see `Conformal.sets`."""
        if self.conformal is None:
            raise UserError(
                "This model has no calibration for prediction sets: it held no labelled item out, "
                "or release 0.1.0 stored it. Train it again with validation graphs or folds."
            )
        return self.conformal.sets(probabilities, coverage, apart)

    def profile(self, inputs: Any) -> Tensor | None:
        """From the first member that has one, in half precision."""
        found = (m.profile(inputs) for m in self.members.values() if isinstance(m, Profiler))
        return next((profile.half() for profile in found if profile is not None), None)

    def posterior(self, annotations: Annotations, logits: Tensor, profile: Tensor | None) -> Tensor:
        """P(class | item, its votes) `[N, D]`, for any items. Their own answers play no part."""
        posterior = self.labels.posterior(annotations, logits)
        if self.correction is None:
            return posterior
        return self.correction.apply(Clues(annotations, posterior, logits, profile))

    def resolve(
        self, keys: Tensor, annotations: Annotations, logits: Tensor, profile: Tensor | None = None
    ) -> Tensor:
        """`posterior`, for any items with `keys` `[N]`. A correction needs their `profile`.

        An item that it was fitted on is judged by its held-out logits, and keeps its answer.
        """
        if self.items is None:
            return self.posterior(annotations, logits, profile)
        posterior = self.posterior(annotations, self.items.logits_of(keys, logits), profile)
        return self.items.recalled(keys, annotations, posterior)

    def update(self, annotations: Annotations) -> Self:
        """The ensemble with a label model fitted to these labels of its items."""
        items, old = self.updatable, self.labels
        held_out = items.logits if items.held_out else None
        fitted = LabelModel.fit(
            annotations, held_out, prior=old.prior, noise_matrix=old.noise_matrix
        )
        labels, items = replace(fitted, rule=old.rule), replace(items, annotations=annotations)
        return replace(self, labels=labels, items=items).taught()

    def taught(self) -> Self:
        """With its items' posteriors from the label model, corrected by what the answers teach."""
        items = self.updatable
        posterior = self.labels.fitted_posterior(items.annotations, items.logits)
        clues = Clues(items.annotations, posterior, items.logits, items.profile)
        correction, posterior = Correction.fit(clues)
        return replace(self, correction=correction, items=replace(items, before_answers=posterior))

    def audited(self, drawn: Tensor) -> Tensor:
        """Its items' `before_answers`. Those `drawn` `[N]` come from fits without their answers."""
        items, rows = self.updatable, drawn.nonzero().flatten()
        found = items.before_answers.clone()
        for fold in (rows[start::_AUDIT_FOLDS] for start in range(min(_AUDIT_FOLDS, len(rows)))):
            others = items.annotations.answered_among(
                torch.ones_like(drawn).index_fill(0, fold, False)
            )
            found[fold] = self.update(others).updatable.before_answers[fold]
        return found

    def queue(self) -> Tensor:
        """The rows of its items that have no answer, in the order of `review_order`.

        The errors of unchecked sources are believed to follow the features, until there are enough
        answers to show whether they do.
        """
        assert self.items is not None
        given, annotators = self.items.annotations, self.labels.annotators
        reach = 0.0 if self.correction is None else self.correction.reach
        if annotators and annotators.departures and given.answered.sum() < _ENOUGH_ANSWERS:
            reach = max(reach, float(annotators.departures.unchecked.degree[-1]))
        posterior, profile = self.items.before_answers, self.items.profile
        return review_order(posterior, given.voted, given.answered, profile, reach)

    @property
    def updatable(self) -> Items:
        """`items`, if they have all that `update` needs."""
        if self.items is None or self.items.held_out is None:
            raise UserError(
                "This model is from release 0.2.0 or before, which stored no held-out predictions. "
                "Fit it again, with all the labels."
            )
        return self.items

    def state(self) -> State:
        return {
            "members": {name: member.state() for name, member in self.members.items()},
            "blend": list(self.blend),
            "labels": self.labels.state(),
            "conformal": self.conformal and list(self.conformal),
            "items": self.items and self.items.state(),
            "correction": self.correction and list(self.correction),
        }

    @classmethod
    def from_state(cls, state: State, restore: Mapping[str, Callable[[State], Predictor]]) -> Self:
        """`restore` has, for each member's name, the function that builds it from its state."""
        return cls(
            {name: restore[name](member) for name, member in state["members"].items()},
            Blend(*state["blend"]),
            LabelModel.from_state(state["labels"]),
            state["conformal"] and Conformal(*state["conformal"]),
            state["items"] and Items.from_state(state["items"]),
            state["correction"] and Correction(*state["correction"]),
        )
