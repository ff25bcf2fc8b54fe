"""One moving-average direction for each class."""

import torch
from torch import Tensor, nn

from gpcd.losses.contrastive import similarities, unit


class Prototypes(nn.Module):
    """μ, `[D, width]`: unit vectors, or zeros for a class that has had no member yet."""

    centres: Tensor

    def __init__(self, num_classes: int, width: int, momentum: float) -> None:
        super().__init__()
        self.momentum = momentum
        self.register_buffer("centres", torch.zeros(num_classes, width))

    def forward(self, rows: Tensor) -> Tensor:
        """The cosines `[B, D]` of unit `rows` `[B, width]` with the prototypes."""
        return similarities(rows, self.centres)

    @torch.no_grad()
    def update(self, rows: Tensor, members: Tensor) -> None:
        """`μ_c ← m μ_c + (1 - m) z` for each member z of c in turn, in closed form; then unit μ.

        Args:
            rows: z, `[B, width]`.
            members: `[B, D]`; each row's class as a mask, or its share s in each class, which
                takes the decay `m^s`.
        """
        members = members.float()
        counts, after = members.sum(0), members.new_ones(len(rows), len(rows)).triu_(1)
        later = similarities(after, members.T)  # a float cumsum does not repeat on CUDA
        shares = (1 - self.momentum**members) * self.momentum**later
        kept = self.momentum ** counts[:, None] * self.centres
        self.centres = unit(kept + similarities(shares.T, rows.T))  # backward may need the old one


def best_candidate(scores: Tensor, candidates: Tensor) -> Tensor:
    """Each graph's candidate with the highest score, as a mask `[B, D]`; empty if it has none."""
    inside = candidates > 0
    best = scores.detach().masked_fill(~inside, -torch.inf).argmax(1, keepdim=True)
    return torch.zeros_like(inside).scatter_(1, best, True) & inside


def same_class(members: Tensor, others: Tensor) -> Tensor:
    """`[B, A]`, from masks `[B, D]` and `[A, D]` such as those of `best_candidate`."""
    return similarities(members, others) > 0
