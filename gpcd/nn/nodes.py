"""The default network for nodes."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gpcd.cgi import Dropout


class ResidualNodeNetwork(nn.Module):
    """Layers of `h ← h + dropout(relu(norm(W [h, mean of the neighbours' h])))`.

    A node's own state and its neighbours' have separate weights, so edges may join unlike nodes.

    Args:
        features: How many of the first features it reads.
        structure: The number of structural features, which it standardises.
    """

    def __init__(
        self, features: int, structure: int, classes: int, width: int = 32, layers: int = 8
    ) -> None:
        super().__init__()
        self.features = features
        self.scaling = nn.BatchNorm1d(structure, eps=0.01, momentum=1.0, affine=False)
        self.first, self.last = nn.Linear(features + structure, width), nn.Linear(width, classes)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.Linear(2 * width, width), nn.BatchNorm1d(width), nn.ReLU(), Dropout(0.1)
            )
            for _ in range(layers)
        )

    def forward(self, z: Tensor, structure: Tensor, mean: Callable[[Tensor], Tensor]) -> Tensor:
        """Logits `[N, D]`. `mean` averages `[N, F]` over each node's neighbours."""
        h = self.first(torch.cat([z[:, : self.features], self.scaling(structure)], 1))
        for layer in self.layers:
            h = h + layer(torch.cat([h, mean(h)], 1))
        return self.last(h)
