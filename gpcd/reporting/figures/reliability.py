"""Whether a confidence of p is right a share p of the time."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import binomtest

from gpcd.reporting.figures.style import COLOURS, GREY, grid, styled

Judged = tuple[np.ndarray, np.ndarray]
"""Each label's confidence, and whether it is right."""
_MOST_BINS, _LEAST_IN_BIN = 10, 15


def reliability(confidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """For equal bins: the mean confidence, the accuracy and its Wilson interval, `[4, B]`."""
    # Ties are binned in a fixed random order, since files are often sorted by class.
    order = np.lexsort((np.random.default_rng(0).random(len(right)), confidence))
    points = []
    for own in np.array_split(order, np.clip(len(order) // _LEAST_IN_BIN, 1, _MOST_BINS)):
        interval = binomtest(int(right[own].sum()), len(own)).proportion_ci(method="wilson")
        points.append((confidence[own].mean(), right[own].mean(), interval.low, interval.high))
    return np.array(points).T


@styled()
def reliability_figure(curves: Mapping[str, Judged]) -> Figure:
    figure, (axes,) = grid(1, 1, 4, 3.8)
    axes.plot([0, 100], [0, 100], color=GREY, ls=":", lw=1)
    for (name, judged), colour in zip(curves.items(), COLOURS, strict=False):
        confidence, accuracy, low, high = 100 * reliability(*judged)
        label = f"{name} ({len(judged[0]):,})"
        axes.plot(confidence, accuracy, "o-", ms=4, color=colour, label=label)
        axes.vlines(confidence, low, high, color=colour, alpha=0.4)
    axes.set(xlabel="Confidence (%)", ylabel="Right (%)", xlim=(0, 102), ylim=(0, 102))
    figure.legend(loc="outside lower center")
    return figure
