"""Settings are keyword arguments, and their annotations are the schema."""

from typing import Annotated

from annotated_types import Ge, Gt, Le, Lt

__all__ = ["Count", "Natural", "NonNegative", "OpenShare", "Positive", "Share"]

Count = Annotated[int, Ge(1)]
Natural = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
NonNegative = Annotated[float, Ge(0)]
Share = Annotated[float, Ge(0), Le(1)]
OpenShare = Annotated[float, Gt(0), Lt(1)]
