"""ML-PLL: mutual partial-label learning (Yan and Guo 2023), reconstructed from its abstract.

The three parts are the paper's. Every formula and value is ours.
"""

import torch
from torch import Tensor, nn

from gpcd.graphs import GraphBatch, Loader
from gpcd.losses import candidate_cross_entropy, candidate_weights, proden_weights
from gpcd.losses.base import log_probabilities
from gpcd.losses.contrastive import similarities, unit
from gpcd.losses.likelihood import log_of
from gpcd.methods.base import Method, Task
from gpcd.methods.parts.prototypes import Prototypes
from gpcd.methods.parts.schedule import opening_epochs
from gpcd.settings import NonNegative, Positive, Share

WARM_UP, CORRECTION = "warm-up", "label correction"


class MLPLL(Method):
    """The network p and a prototype classifier r teach each other and jointly correct the soft
    targets w. A learned matrix T says how a true class produces candidates. p predicts.

    Args:
        task: What the method is built for; the trainer supplies it.
        temperature: r is the softmax of the cosines to the prototypes, divided by this.
        prototype_momentum: The decay of the prototypes, per graph.
        target_momentum: The decay of w, per epoch.
        mutual_weight: The weight of the two KL terms.
        transformation_weight: The weight of the binary cross-entropy between `p T` and the set.
        warm_up: The share of the epochs in which w is fixed.
    """

    merges_nodes = True
    targets: Tensor

    def __init__(
        self,
        task: Task,
        temperature: Positive = 0.1,
        prototype_momentum: Share = 0.99,
        target_momentum: Share = 0.9,
        mutual_weight: NonNegative = 1.0,
        transformation_weight: NonNegative = 1.0,
        warm_up: Share = 0.04,
    ) -> None:
        super().__init__(task)
        self.temperature, self.target_momentum = temperature, target_momentum
        self.mutual_weight, self.transformation_weight = mutual_weight, transformation_weight
        self.min_epochs, self.phase = opening_epochs(warm_up, task.epochs), WARM_UP
        classes = task.num_classes
        self.prototypes = Prototypes(classes, self.network.graph_width, prototype_momentum)
        self.inclusion_logits = nn.Parameter(torch.zeros(classes, classes))  # A
        self.register_buffer("targets", candidate_weights(task.candidates).float())

    def start_epoch(self, epoch: int, loader: Loader) -> None:
        self.phase = WARM_UP if epoch < self.min_epochs else CORRECTION

    def transformation(self) -> Tensor:
        """T `[D, D]`: the chance that class c is a candidate when y is true. Its diagonal is 1."""
        chances = self.inclusion_logits.sigmoid()
        return chances.diagonal_scatter(chances.new_ones(len(chances)))

    def loss(self, batch: GraphBatch) -> dict[str, Tensor]:
        """This also moves the targets and the prototypes."""
        features, inside = self.embed(batch), batch.candidates > 0
        directions = unit(features)
        log_p = log_probabilities(self.network.head(features))
        log_r = log_probabilities(self.prototypes(directions) / self.temperature)
        targets = self.targets[batch.sample_id]
        if self.phase == CORRECTION:
            joint = proden_weights(torch.logaddexp(log_p, log_r), inside)
            targets = joint.lerp(targets, self.target_momentum)
            self.targets[batch.sample_id] = targets
        # With argmax w in place of w, a class that the young classifier shuns gets no prototype.
        self.prototypes.update(directions, targets)
        transformed = set_cross_entropy(log_p.exp(), self.transformation(), inside)
        return {
            "ce": candidate_cross_entropy(log_p, targets),
            "prototype": candidate_cross_entropy(log_r, targets),
            "mutual": self.mutual_weight * mutual_divergence(log_p, log_r),
            "transformation": self.transformation_weight * transformed,
        }


def mutual_divergence(log_p: Tensor, log_r: Tensor) -> Tensor:
    """`KL(sg p ‖ r) + KL(sg r ‖ p)`, for log-probabilities `[B, D]`; the mean over graphs."""
    p, r = log_p.detach(), log_r.detach()
    return (p.exp() * (p - log_r) + r.exp() * (r - log_p)).sum(1).mean()


def set_cross_entropy(p: Tensor, transformation: Tensor, inside: Tensor) -> Tensor:
    """The mean binary cross-entropy of `ŝ = p T` against the sets `inside` `[B, D]`.

    1 - ŝ is computed as `p (1 - T)`, which keeps its precision when ŝ is near 1.
    """
    present, absent = similarities(p, transformation.T), similarities(p, 1 - transformation.T)
    return -(log_of(present.where(inside, absent)) * inside.any(1, keepdim=True)).mean()
