"""Adam, loss scaling and weight averaging, for a method whose parameters may be replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from gpcd.nn.norm import NodeNorm
from gpcd.training.adam import Adam

_FLUSH_EVERY = 100  # steps
_NEGLIGIBLE = 1e-25  # a hundred steps of decay above the subnormal numbers, with room for the rate


class Optimiser:
    """Keeps its state by parameter name, so that a checkpoint fits whatever sizes they have.

    Args:
        average: The decay of a moving average of the weights; 0 keeps none. Until step t is
            large, the decay is `t / (t + 9)`, so that the average forgets the initial weights.
        scale_loss: Whether to guard half-precision gradients against underflow.
        clip: The largest norm of the gradient.
    """

    def __init__(
        self,
        module: nn.Module,
        lr: float,
        weight_decay: float,
        average: float,
        scale_loss: bool,
        clip: float | None = None,
    ) -> None:
        self._clip = clip
        self._module, self._lr, self._weight_decay, self._decay = module, lr, weight_decay, average
        self._scaler = torch.GradScaler(next(module.parameters()).device.type, enabled=scale_loss)
        self._parameters: dict[str, Tensor] = {}
        self._averages: dict[str, Tensor] = {}
        self._steps = 0
        self._rate = 1.0
        self._rebuild({})

    def refresh(self, rate: float = 1.0) -> None:
        """Follow the module's parameters, at `rate` times `lr`. A replaced one starts afresh."""
        current, self._rate = self._tracked(), rate
        same = {name for name, p in self._parameters.items() if current.get(name) is p}
        self._averages = {name: a for name, a in self._averages.items() if name in same}
        self._rebuild({name: state for name, state in self._moments().items() if name in same})

    def step(self, loss: Tensor) -> None:
        self._adam.zero_grad()
        self._scaler.scale(loss).backward()
        if self._clip is not None:
            self._scaler.unscale_(self._adam)  # type: ignore[arg-type]
            nn.utils.clip_grad_norm_(self._parameters.values(), self._clip)
        self._scaler.step(self._adam)  # type: ignore[arg-type]
        self._scaler.update()
        if self._decay:
            decay = min(self._decay, self._steps / (self._steps + 9))
            weights = [self._parameters[name].data for name in self._averages]
            torch._foreach_lerp_(list(self._averages.values()), weights, 1 - decay)
        self._steps += 1
        if self._steps % _FLUSH_EVERY == 0:
            self._flush_momentum()

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Give the module the averaged weights within the block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def state_dict(self) -> dict[str, Any]:
        return {
            "moments": self._moments(),
            "averages": self._averages,
            "steps": self._steps,
            "scaler": self._scaler.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Call this after the module's own state is restored."""
        device = next(self._module.parameters()).device
        self._averages = {name: a.to(device) for name, a in state["averages"].items()}
        self._steps = state["steps"]
        self._scaler.load_state_dict(state["scaler"])
        moments = state["moments"].items()
        self._rebuild({name: {k: v.to(device) for k, v in one.items()} for name, one in moments})

    def _rebuild(self, moments: dict[str, dict[str, Tensor]]) -> None:
        self._parameters = self._tracked()
        trained = [p for p in self._parameters.values() if p.requires_grad]
        self._adam = Adam(trained, self._lr * self._rate, self._weight_decay)
        for name, parameter in self._parameters.items():
            if name in moments:
                self._adam.state[parameter] = moments[name]
            if self._decay and name not in self._averages:
                self._averages[name] = parameter.detach().clone()

    def _tracked(self) -> dict[str, Tensor]:
        """The trained weights, and the norms' statistics, which are averaged along with them."""
        tracked: dict[str, Tensor] = {
            n: p for n, p in self._module.named_parameters() if p.requires_grad
        }
        for prefix, part in self._module.named_modules():
            if isinstance(part, NodeNorm):
                tracked |= {n: b for n, b in part.named_buffers(prefix) if b.is_floating_point()}
        return tracked

    def _flush_momentum(self) -> None:
        """Zero the momentum that is too small to move a weight.

        A dead unit's momentum decays into the subnormal numbers, and rounding keeps it there.
        Intel's CPUs are many times slower on those.
        """
        for state in self._moments().values():
            state["exp_avg"].masked_fill_(state["exp_avg"].abs() < _NEGLIGIBLE, 0)

    def _moments(self) -> dict[str, dict[str, Tensor]]:
        state = self._adam.state
        return {name: state[p] for name, p in self._parameters.items() if p in state}

    def _swap(self) -> None:
        for name, average in self._averages.items():
            parameter = self._parameters[name]
            parameter.data, self._averages[name] = average, parameter.data
