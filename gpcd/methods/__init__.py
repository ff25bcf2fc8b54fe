"""Ways to learn from candidate labels. A new one is a subclass of `Method` and a YAML file."""

from gpcd.methods.arma import Averaging, Supervised
from gpcd.methods.base import Knowledge, Method, Task
from gpcd.methods.gpcd import GPCD

__all__ = ["GPCD", "Averaging", "Knowledge", "Method", "Supervised", "Task"]
