"""The one label model: what an item's candidates or votes say about its class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor

from gpcd.labels.annotations import Annotations, certain
from gpcd.labels.annotators import AnnotatorModel, fit_annotators
from gpcd.labels.error_rate import LEAST_ERROR_RATE, fit_error_rate, with_error_rate
from gpcd.labels.pooled import NoiseModel, check_prior, fit_noise_model
from gpcd.labels.sharing import unseen_errors, unsigned_sharing, with_unseen_errors
from gpcd.labels.votes import Votes
from gpcd.system.storage import stored_fields

_MOST_ITEMS = 20_000  # that the pooled model is fitted to; more would change nothing
_MOSTLY = 0.9  # the share of items with one label, from which the data counts as singly labelled


@dataclass(frozen=True)
class LabelModel:
    """P(an item's labels | its class).

    Votes that name their annotators get a confusion matrix for each annotator. All other labels
    get the `pooled` model.

    Attributes:
        pooled: One noise model for all candidates.
        error_rate: The chance that a candidate set, or a single label, lacks the true class.
        sharing: γ. Where annotators err together, n unsigned votes count as n^(1 − γ).
        unseen: The chance that a single label is wrong although the features agree with it.
        annotators: Their model, if votes are signed.
        prior: Side knowledge: the class shares, `[D]`.
        noise_matrix: Side knowledge: how often class c is a candidate when y is true, `[D, D]`.
        rule: A plug-in's function from logits and candidates to posteriors, to use instead.
    """

    pooled: NoiseModel
    error_rate: float = 0.0
    sharing: float = 0.0
    unseen: float = 0.0
    annotators: AnnotatorModel | None = None
    prior: Tensor | None = None
    noise_matrix: Tensor | None = None
    rule: Callable[[Tensor, Tensor], Tensor] | None = None

    @classmethod
    def fit(
        cls,
        annotations: Annotations,
        held_out: Tensor | None = None,
        *,
        prior: Tensor | None = None,
        noise_matrix: Tensor | None = None,
    ) -> Self:
        """Fit the model to the `annotations` of N items.

        Args:
            held_out: Logits `[N, D]`, each made without that item's labels. Without them, only
                the agreement between votes can show that a label is wrong.
        """
        voted = annotations.voted.nonzero().flatten()
        rows = voted[:: len(voted) // _MOST_ITEMS + 1]
        given = annotations.candidates[rows], prior, annotations.answers[rows], noise_matrix
        pooled = fit_noise_model(*given, annotations.sampled[rows])
        if prior is not None and pooled.form == "offsets":
            check_prior((annotations.candidates[rows] > 0).float(), prior)
        return cls(pooled, prior=prior, noise_matrix=noise_matrix).informed(annotations, held_out)

    def informed(self, annotations: Annotations, held_out: Tensor | None) -> Self:
        """The model for the same `annotations`, fitted together with other `held_out` logits."""
        candidates, voted = annotations.candidates, annotations.voted
        if self.noise_matrix is None and (votes := annotations.signed) is not None:
            annotators = fit_annotators(
                votes,
                *candidates.shape,
                log_prior=held_out,
                prior=self.prior,
                known=annotations.answers,
            )
            return replace(self, annotators=annotators)
        if self.pooled.form == "flips" or not voted.any():
            return self
        logits, given = None if held_out is None else held_out[voted], candidates[voted]
        model, excess = self, 0.0
        if logits is not None:
            model, excess = self._pooled_with(logits, given, annotations.answers[voted])
        if self.noise_matrix is not None or not (self.pooled.form == "votes" or _single(given)):
            return model
        opinion = torch.zeros_like(given) if logits is None else logits
        posterior = model.trusting.posterior(Annotations.of(given), opinion)
        counted = model.error_rate if model.error_rate > LEAST_ERROR_RATE else 0.0
        unseen = unseen_errors(posterior, logits, counted)
        return replace(model, unseen=max(unseen, excess / (1 - 1 / given.size(1))))

    def _pooled_with(
        self, logits: Tensor, candidates: Tensor, answers: Tensor
    ) -> tuple[Self, float]:
        """Also the share of labels that are probably wrong, beyond the rate that is proven."""
        independent = self.pooled.log_likelihood(candidates)
        if self.pooled.form == "votes":
            posterior = (logits + independent).softmax(1)
            sharing = unsigned_sharing(posterior, candidates, self.pooled.table)
            return replace(self, sharing=sharing), 0.0
        least = LEAST_ERROR_RATE * _single(candidates)
        rate, mean = fit_error_rate(logits, independent, answers, least)
        return replace(self, error_rate=rate), mean - rate

    def evidence(self, annotations: Annotations) -> Tensor:
        """`log P(labels | class)` `[N, D]` of the fitted `annotations`, at most 0 in each row.

        An answer rules out every other class, and an item without labels has zeros.
        """
        annotators = self.annotators
        found = self._pooled(annotations.candidates) if annotators is None else annotators.evidence
        answered = certain(found, annotations.answers).log()
        return torch.where(annotations.answered[:, None], answered, found - found.amax(1, True))

    def posterior(self, annotations: Annotations, logits: Tensor) -> Tensor:
        """P(class | item, its votes) `[N, D]`, for any items. Their answers play no part.

        Each row depends on that item alone. Its `logits` should not have seen its votes.
        """
        candidates, votes = annotations.candidates, annotations.votes
        if self.rule is not None:
            return self.rule(logits, candidates)
        if self.annotators is not None and self.annotators.ratings is not None:
            votes = votes or Votes.unsigned(candidates)
        if self.annotators is not None and votes is not None:
            resolved = self.annotators.resolve(votes, len(logits), logits)
            return torch.where(annotations.voted[:, None], resolved, logits.softmax(1))
        joint = (logits + self._pooled(candidates)).log_softmax(1)
        cast = candidates.sum(1, keepdim=True)
        posterior = (joint / cast.clamp_min(1) ** self.sharing).softmax(1)
        return with_unseen_errors(posterior, cast, self.unseen)

    @property
    def trusting(self) -> Self:
        """Without the allowance for errors that nothing shows."""
        annotators = self.annotators and replace(self.annotators, unseen=0.0)
        return replace(self, unseen=0.0, annotators=annotators)

    def fitted_posterior(self, annotations: Annotations, logits: Tensor) -> Tensor:
        """`posterior` for the annotations and logits of the fit. No vote vouches for itself."""
        if self.annotators is None or self.rule is not None:
            return self.posterior(annotations, logits)
        if self.annotators.typical is None and logits.any():  # which the fit has not seen
            return self.posterior(annotations, logits)
        fitted = self.annotators.before_answers
        return torch.where(annotations.voted[:, None], fitted, logits.softmax(1))

    def state(self) -> dict[str, Any]:
        return stored_fields(self, "error_rate sharing unseen prior noise_matrix") | {
            "pooled": self.pooled.state(),
            "annotators": self.annotators and self.annotators.state(),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        annotators = state["annotators"] and AnnotatorModel.from_state(state["annotators"])
        return replace(cls(**state), pooled=NoiseModel(**state["pooled"]), annotators=annotators)

    def _pooled(self, candidates: Tensor) -> Tensor:
        evidence = self.pooled.log_likelihood(candidates)
        if self.error_rate:
            evidence = with_error_rate(evidence, self.error_rate)
        return torch.where(candidates.any(1, keepdim=True), evidence, 0)


def _single(candidates: Tensor) -> bool:
    return bool(((candidates > 0).sum(1) == 1).float().mean() > _MOSTLY)
