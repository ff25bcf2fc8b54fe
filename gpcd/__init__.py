"""Learning on graphs when labels or neighbours cannot be trusted."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if not Path(__file__).with_name("cgi").is_dir():
    # In a checkout, cgi/ and configs/ lie beside this package; a wheel has them inside it.
    __path__.append(str(Path(__file__).parents[1]))

if TYPE_CHECKING:
    from gpcd.estimators.checking import check_plugin
    from gpcd.estimators.graphs import PartialLabelClassifier
    from gpcd.estimators.nodes import NodeClassifier
    from gpcd.estimators.votes import resolve_votes

__all__ = ["NodeClassifier", "PartialLabelClassifier", "check_plugin", "resolve_votes"]
_HOMES = {
    "NodeClassifier": "estimators.nodes",
    "PartialLabelClassifier": "estimators.graphs",
    "check_plugin": "estimators.checking",
    "resolve_votes": "estimators.votes",
}


def __getattr__(name: str) -> object:
    """Import these names on first use, so that `gpcd.losses` loads torch alone."""
    if name in _HOMES:
        return getattr(import_module(f"gpcd.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
