"""The slides' Experiment 4: how accuracy varies with causal uncertainty and with confidence."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gpcd.errors import UserError

Arrays = Mapping[str, Any]
GROUPS, GRID = 10, 4
LEAST_IN_CELL = 10


def accuracy_by_rank(runs: Sequence[Arrays], groups: Mapping[str, int]) -> tuple[Any, Any]:
    """The original prediction's test accuracy, and the node count, in each group of ranks.

    Args:
        groups: Into how many equal groups to cut the ranking by `uncertainty`, `confidence` or
            both; each gives the result one axis. Nodes are ranked within their own run.
    """
    hits, counts = np.zeros((2, *groups.values()))
    for run in runs:
        if "uncertainty" not in run or not run["test_mask"].any():
            raise UserError("This plot needs labelled test nodes, and a model that uses edges.")
        original, labels, uncertainty = (
            run[key][run["test_mask"]] for key in ("original", "labels", "uncertainty")
        )
        scores = {"uncertainty": uncertainty, "confidence": original.max(1)}
        # Ties, such as the nodes without neighbours, are ranked in a fixed random order.
        lots = np.random.default_rng(0).permutation(len(labels))
        cell = tuple(
            np.lexsort((lots, scores[name])).argsort() * count // len(labels)
            for name, count in groups.items()
        )
        np.add.at(hits, cell, original.argmax(1) == labels)
        np.add.at(counts, cell, 1)
    return np.where(counts > 0, hits / np.maximum(counts, 1), np.nan), counts


def uncertainty_figure(runs: Sequence[Arrays], title: str = "") -> Figure:
    """Accuracy by causal uncertainty, by confidence, and by both, over the test nodes of `runs`."""
    figure = Figure(figsize=(11, 3.5), layout="constrained")
    *bars, both = figure.subplots(1, 3)
    names = {"uncertainty": "Causal uncertainty", "confidence": "Confidence"}
    for axes, (key, name) in zip(bars, names.items(), strict=True):
        accuracy, _ = accuracy_by_rank(runs, {key: GROUPS})
        axes.bar(range(1, GROUPS + 1), 100 * accuracy, color="#3b75af")
        axes.set(xlabel=f"{name}, tenths from low to high", xticks=range(1, GROUPS + 1))
        axes.set(ylabel="Accuracy of the original prediction (%)", ylim=(0, 100))
        axes.spines[["top", "right"]].set_visible(False)
    accuracy, counts = accuracy_by_rank(runs, dict.fromkeys(names, GRID))
    accuracy = np.where(counts >= LEAST_IN_CELL, 100 * accuracy, np.nan)
    edges, quarters = np.arange(GRID + 1) + 0.5, range(1, GRID + 1)
    both.pcolormesh(edges, edges, accuracy, cmap="Blues", vmin=0, vmax=100)
    for (row, column), value in np.ndenumerate(accuracy):
        text = ("" if np.isnan(value) else f"{value:.0f}%\n") + f"n = {counts[row, column]:.0f}"
        colour = "white" if value > 60 else "black"
        both.text(column + 1, row + 1, text, ha="center", va="center", color=colour, size=8)
    both.set(xlabel="Confidence, quarters from low to high", xticks=quarters)
    both.set(ylabel="Causal uncertainty, quarters", yticks=quarters)
    figure.suptitle(title, parse_math=False)
    return figure
