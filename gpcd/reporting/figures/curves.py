"""Scores and losses through training, from runs' histories."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from gpcd.records.record import Record
from gpcd.reporting.figures.style import COLOURS, GREY, footnote, grid, short, styled, wrapped

EXTRACTION = "cause extraction"
_PARTS = {"train": "Training graphs", "val": "Validation graphs"}


def curve(runs: Sequence[Record], part: str, metric: str) -> np.ndarray:
    """Percent, `[seeds, epochs]`, for the runs that measured it and the epochs that all reached."""
    rows = [
        [100 * entry[part][metric] for entry in run["history"]]
        for run in runs
        if metric in run["history"][0].get(part, {})
    ]
    return np.array(list(zip(*rows, strict=False))).T


@styled()
def comparison_figure(
    series: Mapping[str, Sequence[Record]],
    metric: str,
    phased: Record | None,
    title: str,
    note: str,
) -> Figure:
    """Each method's `metric` by epoch, over the phases of the run `phased`."""
    parts = [p for p in _PARTS if any(curve(runs, p, metric).size for runs in series.values())]
    figure, places = grid(len(parts), 2, 9 / len(parts), 3.4)
    keys = [
        Line2D([], [], color=COLOURS[i % len(COLOURS)], ls=("-", "--", ":")[i // len(COLOURS) % 3])
        for i in range(len(series))
    ]
    for axes, part in zip(places, parts, strict=True):
        for runs, key in zip(series.values(), keys, strict=True):
            if not (scores := curve(runs, part, metric)).size:
                continue
            epochs, mean = np.arange(1, scores.shape[1] + 1), scores.mean(0)
            spread, colour = scores.std(0, ddof=len(scores) > 1), key.get_color()
            axes.plot(epochs, mean, color=colour, ls=key.get_linestyle(), marker=".", ms=3)
            axes.fill_between(epochs, mean - spread, mean + spread, color=colour, alpha=0.15, lw=0)
        axes.set(xlabel="Epoch", ylabel=f"{_words(metric)} (%)")
        axes.set_title(_PARTS[part], pad=14)
        _mark_phases(axes, phased)
    labels = [wrapped(label, 24) for label in series]
    if phased is not None:
        keys, labels = [*keys, Line2D([], [], color=GREY, ls=":", lw=1)], [*labels, EXTRACTION]
    places[-1].legend(keys, labels, loc="upper left", bbox_to_anchor=(1.01, 1))
    figure.suptitle(wrapped(title, 90))
    return footnote(figure, note)


@styled()
def run_figure(record: Record) -> Figure:
    """One run's loss terms and scores by epoch, with the epoch that was kept."""
    history = record["history"]
    criterion, kept = record["selection"]["criterion"], record["selection"]["epoch"]
    scored = {
        f"{name} {metric.replace('_', ' ')}": [entry[part][metric] for entry in history]
        for part, name in (("val", "validation"), ("train", "training"))
        for metric in dict.fromkeys(["accuracy", criterion if part == "val" else "accuracy"])
        if metric in history[0].get(part, {})
    }
    terms = dict.fromkeys(name for entry in history for name in entry["terms"])
    losses = {name: [entry["terms"].get(name, np.nan) for entry in history] for name in terms}
    panels = {"Loss terms": losses} | ({"Scores": scored} if scored else {})
    figure, places = grid(len(panels), 2, 4.8, 2.8)
    for axes, (title, lines) in zip(places, panels.items(), strict=True):
        for (name, values), colour in zip(lines.items(), COLOURS, strict=False):
            axes.plot(range(1, len(history) + 1), values, ".-", ms=3, c=colour, label=short(name))
        axes.axvline(kept, color="black", ls="--", lw=1, label="kept epoch")
        axes.set(xlabel="Epoch", ylabel=title)
        _mark_phases(axes, record)
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=3, fontsize=8)
    return figure


def _words(metric: str) -> str:
    return metric.replace("_", " ").capitalize()


def _mark_phases(axes: Axes, record: Record | None) -> None:
    """Shade every other phase and name it, and draw a dotted line at each cause extraction."""
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    history = [] if record is None else record["history"]
    spans = [(name, list(own)) for name, own in groupby(history, lambda entry: entry["phase"])]
    for place, (name, entries) in enumerate(spans if len(spans) > 1 else []):
        start, stop = entries[0]["epoch"] - 0.5, entries[-1]["epoch"] + 0.5
        axes.axvspan(start, stop, color="#eeeeee" if place % 2 == 0 else "none", lw=0, zorder=0)
        above = axes.get_xaxis_transform()
        look: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 8, "color": GREY}
        axes.text((start + stop) / 2, 1.01, short(name), transform=above, **look)
    for place, entry in enumerate(entry for entry in history if EXTRACTION in entry["events"]):
        label = "" if place else EXTRACTION
        axes.axvline(entry["epoch"] - 0.5, color=GREY, ls=":", lw=1, label=label)
