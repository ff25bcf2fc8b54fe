"""The history of a training, and its best epoch."""

import math
from dataclasses import dataclass, field
from typing import Any

from gpcd.training.selection import CALIBRATED

_LEAST_GAIN = 0.003  # nats a graph; on an easy task the likelihood creeps up for ever


@dataclass
class Result:
    """How training went.

    Attributes:
        criterion: What selected the epoch.
        best_epoch: That epoch, counting from 1.
        history: Per epoch: `epoch`, `phase`, `loss`, its `terms`, the method's `events`, the
            `val` scores and `seconds`. If any are steered, its `controls` and the `next` ones.
        report: What the method's `finish` returned.
    """

    criterion: str
    best_epoch: int = 0
    history: list[dict[str, Any]] = field(default_factory=list)
    report: dict[str, Any] = field(default_factory=dict)

    def add(self, entry: dict[str, Any]) -> bool:
        """Append an epoch, and say whether it is the best so far. Ties go to the later one."""
        self.history.append(entry)
        best = self.history[self.best_epoch - 1]
        if self.criterion == "last" or entry["val"][self.criterion] >= best["val"][self.criterion]:
            self.best_epoch = entry["epoch"]
        return self.best_epoch == entry["epoch"]

    @property
    def last_gain(self) -> int:
        """The last epoch that improved on the score, by more than a trifle."""
        if self.criterion == "last" or not self.history:
            return len(self.history)
        least, best, epoch = _LEAST_GAIN * (self.criterion == CALIBRATED), -math.inf, 0
        for entry in self.history:
            if entry["val"][self.criterion] > best + least:
                best, epoch = entry["val"][self.criterion], entry["epoch"]
        return epoch
