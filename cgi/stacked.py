"""A chooser that scores every class, and so learns from every held-out node."""

from collections.abc import Iterator, Mapping

import numpy as np
import scipy.optimize
import scipy.special

from .chooser import Chooser, Context, Examples
from .errors import CGIError
from .intervention import Evidence
from .neighbourhood import Array, votes

ANCHOR_PENALTY = 0.01
"""The penalty on the weight of log ŷ: so slight that, with few labels, the answer stays ŷ."""


class StackedChooser(Chooser):
    """p(c | i) = softmax_c(w · φ(i, c) + b_c), fitted by L2-penalised maximum likelihood.

    The weights w are shared by all classes. The inputs φ(i, c) are:

    - ŷ and ŷˢ, their logarithms, and the standard deviation under edge dropping;
    - the neighbours' votes over one and two hops, plain and weighted by feature similarity. A
      neighbour votes with its label if that is known; otherwise with its mean prediction, and
      in a second ballot with its isolated one;
    - the similarity of the node's features to those of the labelled nodes of class c.

    No input of a node depends on its own label. The answer may be neither z nor zˢ. Given
    posteriors, the likelihood is their cross-entropy.

    Args:
        penalty: λ in Σ_i −log p(y_i | i) + λ (‖w‖² + ‖b‖²) / 2, on standardised inputs.
        class_similarity: Whether to use the last input, the only one that needs no edges and
            no model.
        min_disagreements: With fewer held-out disagreements, nothing is learned.
        intervention: False makes this the control: no input comes from ŷˢ or from edge dropping,
            and a neighbour without a label votes with ŷ.
    """

    intervention = True

    def __init__(
        self,
        penalty: float = 10.0,
        class_similarity: bool = True,
        min_disagreements: int = 10,
        intervention: bool = True,
    ) -> None:
        super().__init__(min_disagreements)
        if not 0 < penalty < np.inf:
            raise CGIError(f"penalty must be a positive number, not {penalty!r}.")
        self.penalty, self.class_similarity = penalty, class_similarity
        self.intervention = intervention

    def inputs(self, context: Context, nodes: Array) -> Array:
        """φ `[n, inputs, C]`, centred over the classes."""
        chosen = (scores[nodes].astype(np.float32) for scores in self._scores(context))
        return np.stack([scores - scores.mean(1, keepdims=True) for scores in chosen], axis=1)

    def _scores(self, context: Context) -> Iterator[Array]:
        evidence, neighbourhood = context.evidence, context.neighbourhood
        original, isolated = evidence.original.numpy(), evidence.isolated.numpy()
        predictions = [original, isolated] if self.intervention else [original]
        yield from (np.log(prediction + 1e-3) for prediction in predictions)
        yield from predictions
        if self.intervention:
            yield evidence.variance.sqrt().numpy()
        known = context.known
        labelled = known.any(1, keepdims=True)
        belief = evidence.mean.numpy() if self.intervention else original
        for weights in (neighbourhood.plain, neighbourhood.similar):
            near, far = votes(weights, np.where(labelled, known, belief))
            yield from (near, far, np.log(near + 0.05))
            if self.intervention:
                yield from votes(weights, np.where(labelled, known, isolated))
        if self.class_similarity:
            yield neighbourhood.class_similarity(known)

    def fit(self, examples: Examples, seed: int) -> None:
        inputs, rows = examples.inputs, np.arange(len(examples))
        _, width, classes = inputs.shape
        # The floor keeps an input that is 0 but for rounding from being magnified.
        spread = [max(float(inputs[:, k].std()), 1e-3) for k in range(width)]
        scale = np.array([*spread, *[1.0] * classes])
        penalty = np.array([ANCHOR_PENALTY, *[self.penalty] * (width + classes - 1)])
        soft = examples.posteriors

        def objective(theta: Array) -> tuple[float, Array]:
            log_p = scipy.special.log_softmax(_logits(inputs, theta / scale), axis=1)
            error = np.exp(log_p)
            if soft is None:
                error[rows, examples.labels] -= 1
                fit = log_p[rows, examples.labels].sum()
            else:
                error, fit = error - soft, (soft * log_p).sum()
            by_input = (inputs @ error.astype(np.float32)[:, :, None]).sum((0, 2), dtype=np.float64)
            gradient = np.concatenate([by_input, error.sum(0)]) / scale + penalty * theta
            return (penalty @ theta**2 / 2 - fit) / len(rows), gradient / len(rows)

        start = np.eye(width + classes)[0]
        found = scipy.optimize.minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-7)
        self.coefficients_: Array = found.x / scale

    def predict(self, examples: Examples) -> Array:
        return _logits(examples.inputs, self.coefficients_).argmax(1)

    def probabilities(self, examples: Examples, evidence: Evidence) -> Array:
        return scipy.special.softmax(_logits(examples.inputs, self.coefficients_), axis=1)

    def state(self) -> dict[str, Array]:
        return {"coefficients": self.coefficients_}

    def restore(self, state: Mapping[str, Array], seed: int) -> None:
        self.coefficients_ = state["coefficients"]


def control_for(chooser: Chooser) -> StackedChooser:
    """The stacked chooser without the intervention, with `chooser`'s settings if it is stacked."""
    if not isinstance(chooser, StackedChooser):
        return StackedChooser(intervention=False)
    settings = chooser.penalty, chooser.class_similarity, chooser.min_disagreements
    return StackedChooser(*settings, intervention=False)


def _logits(inputs: Array, coefficients: Array) -> Array:
    """`[n, C]`, where `coefficients` holds w and then b."""
    width = inputs.shape[1]
    return coefficients[:width].astype(np.float32) @ inputs + coefficients[width:]
