"""The one training loop, which every method shares."""

from gpcd.training.result import Result as Result
from gpcd.training.selection import Holdout as Holdout
from gpcd.training.trainer import Trainer as Trainer
