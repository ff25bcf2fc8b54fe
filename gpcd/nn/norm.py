"""Batch normalisation over the nodes of a batch."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class NodeNorm(nn.BatchNorm1d):
    """`BatchNorm1d` for rows that may each stand for several nodes, and for a batch of one node."""

    def forward(self, x: Tensor, multiplicity: Tensor | None = None) -> Tensor:
        mean, variance, momentum = self.running_mean, self.running_var, self.momentum
        assert mean is not None and variance is not None and momentum is not None
        learning = self.training and len(x) > 1
        if multiplicity is None or not learning:
            return F.batch_norm(x, mean, variance, self.weight, self.bias, learning, momentum)
        count, x = multiplicity.sum(), x.to(mean.dtype)
        with torch.autocast(x.device.type, enabled=False):
            share = (multiplicity / count).to(x.dtype)
            centre = share @ x
            x = x - centre
            spread = share @ x.square()
        mean.lerp_(centre.detach(), momentum)
        variance.lerp_(spread.detach() * count / (count - 1).clamp_min(1), momentum)
        return torch.addcmul(self.bias, x, self.weight * (spread + self.eps).rsqrt())
