"""Resolved accuracy against the number of an expert's answers."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from gpcd.experiments.crowd.answers import BY_TRUTH, SHARES
from gpcd.records.record import Record
from gpcd.reporting.figures.style import COLOURS, grid, short, styled
from gpcd.reporting.tables.crowd import by_data

_ROWS = {"accuracy": "Labels right (%)", "unreviewed_change": "Change on the unreviewed (points)"}


@styled()
def review_figure(results: Sequence[Record]) -> Figure:
    """A column for each data set. Bands are one standard deviation over the seeds."""
    groups, shares = by_data(results), 100 * np.array(SHARES)
    figure, axes = grid(len(_ROWS) * len(groups), len(groups), 2.9, 2.3)
    for column, (data, runs) in enumerate(groups.items()):
        top, bottom = axes[column :: len(groups)]
        for plot, key in zip((top, bottom), _ROWS, strict=True):
            for name, colour in zip(runs[0]["curves"], COLOURS, strict=False):
                values = 100 * np.array([[p[key] for p in run["curves"][name]] for run in runs])
                mean, spread = values.mean(0), values.std(0)
                plot.plot(shares, mean, "--" if name == BY_TRUTH else "-", color=colour, label=name)
                plot.fill_between(shares, mean - spread, mean + spread, color=colour, alpha=0.12)
            plot.set(xticks=shares, ylabel="" if column else _ROWS[key])
        reach = max(1.0, *np.abs(bottom.get_ylim()))
        top.set_title(short(data))
        bottom.set(xlabel="Graphs answered (%)", ylim=(-reach, reach))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
