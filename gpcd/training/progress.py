"""Showing a run's history as it grows, in the terminal."""

import sys
from collections.abc import Mapping
from typing import Any

from tqdm import tqdm


def show_events(events: Mapping[str, Any]) -> None:
    """One line for each thing that a method reports, such as a cause extraction."""
    for name, event in events.items():
        tqdm.write(f"{name}: {_describe(event)}", file=sys.stderr)


def show_epoch(entry: Mapping[str, Any], epochs: int, criterion: str) -> None:
    parts = [f"epoch {entry['epoch']}/{epochs}", entry["phase"], f"loss {entry['loss']:.4f}"]
    if criterion in entry["val"]:
        parts.append(f"val {criterion} {entry['val'][criterion]:.4f}")
    tqdm.write("  ".join([*parts, f"{entry['seconds']:.1f} s"]), file=sys.stderr)


def _describe(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key.replace('_', ' ')} {_describe(v)}" for key, v in value.items())
    return f"{value:.3g}" if isinstance(value, float) else str(value)
