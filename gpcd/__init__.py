"""Learning on graphs when labels or neighbours cannot be trusted."""

from pathlib import Path
from typing import TYPE_CHECKING

if not Path(__file__).with_name("cgi").is_dir():
    # In a checkout, cgi/ and configs/ lie beside this package; a wheel has them inside it.
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from gpcd.classifier import PartialLabelClassifier

__all__ = ["PartialLabelClassifier"]


def __getattr__(name: str) -> object:
    """Import the classifier on first use, so that `gpcd.losses` loads torch alone."""
    if name == "PartialLabelClassifier":
        from gpcd.classifier import PartialLabelClassifier

        return PartialLabelClassifier
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
