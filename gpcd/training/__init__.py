"""The one training loop, which every method shares."""

from gpcd.training.selection import Holdout
from gpcd.training.trainer import Result, Trainer

__all__ = ["Holdout", "Result", "Trainer"]
