"""The published choice model: a binary classifier that picks ŷ or ŷˢ from seven factors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .chooser import Chooser, Context, Examples
from .errors import CGIError
from .factors import seven_factors
from .neighbourhood import Array

SVM_GRID = {"C": [0.1, 1, 10, 100], "gamma": [0.01, 0.1, 1]}
SEARCH_ROWS = 2000
"""The grid search sees a sample of this size, since an SVM's cost is quadratic."""


class ChoiceModel(Chooser):
    """Where the two predictions differ, a classifier on standardised factors picks one.

    It learns from the held-out disagreements in which one of the two is right.

    Args:
        classifier: Any scikit-learn classifier; it is cloned. By default an SVM with an RBF
            kernel, whose C and γ are chosen by cross-validation.
        min_disagreements: With fewer such nodes, nothing is learned.
    """

    def __init__(self, classifier: Any = None, min_disagreements: int = 10) -> None:
        super().__init__(min_disagreements)
        if classifier is not None and (
            isinstance(classifier, type)
            or not all(hasattr(classifier, name) for name in ("fit", "predict", "get_params"))
        ):
            raise CGIError(
                f"chooser={classifier!r} is not known. Use 'stacked', 'svm', or an instance of a "
                "scikit-learn classifier."
            )
        self.classifier = classifier

    def inputs(self, context: Context, nodes: Array) -> Array:
        return seven_factors(context.evidence, context.transition)[nodes]

    def shortage(self, examples: Examples) -> str | None:
        _, trust = _choice_data(examples)
        if len(trust) < self.min_disagreements:
            return (
                f"only {len(trust)} of {len(examples)} held-out nodes are disagreements in which "
                f"one prediction is right, and {self.min_disagreements} are needed"
            )
        if trust.all() or not trust.any():
            right = "original" if trust.all() else "isolated"
            return f"the {right} prediction wins all {len(trust)} held-out disagreements"
        return None

    def fit(self, examples: Examples, seed: int) -> None:
        self._learn(*_choice_data(examples), seed)

    def predict(self, examples: Examples) -> Array:
        trust = examples.original == examples.isolated
        if not trust.all():
            trust[~trust] = self.pipeline_.predict(examples.inputs[~trust]) == 1
        return np.where(trust, examples.original, examples.isolated)

    def state(self) -> dict[str, Array]:
        """The training rows, since a fitted classifier could be stored only as a pickle."""
        decisions = self.pipeline_.predict(self._factors)
        return {"factors": self._factors, "trust": self._trust, "decisions": decisions}

    def restore(self, state: Mapping[str, Array], seed: int) -> None:
        self._learn(state["factors"], state["trust"], seed)
        if not np.array_equal(self.state()["decisions"], state["decisions"]):
            raise CGIError(
                "Fitted to the saved examples, the classifier does not repeat the saved choices. "
                "Load with the same classifier, settings and scikit-learn release, or fit again."
            )

    def _learn(self, factors: Array, trust: Array, seed: int) -> None:
        from sklearn.base import clone
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        if self.classifier is None:
            classifier = _tuned_svm(StandardScaler().fit_transform(factors), trust, seed)
        else:
            classifier = clone(self.classifier)
            unset = [key for key, value in classifier.get_params().items() if value is None]
            classifier.set_params(**{key: seed for key in unset if key.endswith("random_state")})
        self._factors, self._trust = factors, trust
        self.pipeline_ = make_pipeline(StandardScaler(), classifier).fit(factors, trust)


def _choice_data(examples: Examples) -> tuple[Array, Array]:
    """The factors of the nodes where exactly one prediction is right; 1 if it is the original."""
    original, isolated = examples.original == examples.labels, examples.isolated == examples.labels
    usable = original != isolated
    return examples.inputs[usable], original[usable].astype(np.int64)


def _tuned_svm(factors: Array, trust: Array, seed: int) -> Any:
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.svm import SVC

    rows = np.random.default_rng(seed).permutation(len(trust))[:SEARCH_ROWS]
    folds = min(5, int(np.bincount(trust[rows], minlength=2).min()))
    svm = SVC(random_state=seed)
    if folds < 2:  # a search would score NaN
        return svm
    search = GridSearchCV(svm, SVM_GRID, cv=StratifiedKFold(folds), refit=False)
    return svm.set_params(**search.fit(factors[rows], trust[rows]).best_params_)
