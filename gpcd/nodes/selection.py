"""Choosing the repair and the ridges by the held-out likelihood of the labels."""

from collections.abc import Sequence

import torch
from torch import Tensor

from gpcd.committee.blend import Blend, log_likelihoods
from gpcd.committee.ridge import held_out_logits
from gpcd.nodes.embedding import unit
from gpcd.nodes.repair import REPAIRS, Repair, Repairer

RIDGE = 2.0
_RIDGES = (0.25, 0.7, 2.0, 6.0, 20.0)
_FOLDS = 5
_MOST_NODES = 20_000
_TRIAL_RANK = 64  # the leading coordinates, on which repairs are tried


class Judge:
    """Cross-validates ridge classifiers on labelled `nodes` `[n]`, given in a random order.

    Attributes:
        nodes: The first 20,000 of them, beyond which more change no choice.
        evidence: Theirs.
    """

    def __init__(self, nodes: Tensor, evidence: Tensor) -> None:
        self.nodes, self.evidence = nodes[:_MOST_NODES], evidence[nodes[:_MOST_NODES]]

    def logits(self, view: Tensor, ridge: float = RIDGE) -> Tensor:
        """Held-out logits `[n, D]`, from the features `view` `[N, F]`."""
        rows, fold_of = view[self.nodes], torch.arange(len(self.nodes)) % _FOLDS
        return held_out_logits(rows - rows.mean(0), self.evidence, ridge, fold_of)

    def likelihoods(self, members: Sequence[Tensor]) -> Tensor:
        """Each node's log-likelihood `[n]` under the best blend of held-out logits."""
        return log_likelihoods(Blend.fit(members, self.evidence)(members), self.evidence)

    def ridges(self, features: Sequence[Tensor]) -> tuple[list[float], Blend]:
        """The likeliest ridge for each view, and the likeliest blend of the views."""
        ridges, members = [], []
        for view in features:
            tried = {ridge: self.logits(view, ridge) for ridge in _RIDGES}
            scores = {ridge: float(self.likelihoods([tried[ridge]]).sum()) for ridge in tried}
            ridges.append(max(scores, key=scores.__getitem__))
            members.append(tried[ridges[-1]])
        return ridges, Blend.fit(members, self.evidence)

    def repair(self, repairer: Repairer) -> tuple[Repair, dict[str, float]]:
        """The likeliest repair, and each one's gain in log-likelihood per node over none.

        A standard error is taken off each gain before they are compared, so a tie goes to none.
        """
        z = repairer.z[:, :_TRIAL_RANK].contiguous()
        own, found = self.logits(z), []
        for repair in REPAIRS:
            edges = repairer.apply(repair)
            others = [self.logits(unit(spread(z))) for spread in (edges.smooth, edges.mean)]
            found.append(self.likelihoods([own, *others]))
        gains = torch.stack(found) - found[0]
        sure = gains.mean(1) - gains.std(1) / len(self.nodes) ** 0.5
        named = dict(zip(map(str, REPAIRS), gains.mean(1).tolist(), strict=True))
        return REPAIRS[int(sure.argmax())], named
