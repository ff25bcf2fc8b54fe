"""Showing that a long step goes on."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from tqdm.auto import tqdm

Item = TypeVar("Item")
_QUIET, _BETWEEN_LINES = 2, 15  # seconds


def progress(items: Collection[Item], doing: str, *, logged: bool = True) -> Iterator[Item]:
    """The `items`. After two seconds a terminal or a notebook gets a bar, and a log gets lines."""
    if sys.stderr.isatty() or "ipykernel" in sys.modules:
        yield from tqdm(items, doing, leave=False, delay=_QUIET)
        return
    due = time.monotonic() + _QUIET
    for done, item in enumerate(items):
        if logged and time.monotonic() > due:
            logging.getLogger(__name__).info("%s: %.0f%%", doing, 100 * done / len(items))
            due = time.monotonic() + _BETWEEN_LINES
        yield item
