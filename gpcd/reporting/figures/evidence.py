"""Sentences and graphs shaded by evidence, and maps of graph features."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, Rectangle
from matplotlib.textpath import text_to_path

from gpcd.reporting.figures.examples import Example
from gpcd.reporting.figures.style import COLOURS, GREY, footnote, grid, short, styled, wrapped

_WIDTH, _LINE, _PAD, _GAP, _WORD_SIZE = 540, 19, 2.5, 2, 10  # in points
_MARKERS = "os^Dv"


@styled()
def example_figure(examples: Sequence[Example], title: str, note: str) -> Figure:
    figure = _sentences(examples) if examples[0].is_text else _graphs(examples)
    figure.suptitle(wrapped(title, int(11 * figure.get_figwidth())), x=0.01, ha="left")
    return footnote(figure, note)


def _sentences(examples: Sequence[Example]) -> Figure:
    figure = Figure(layout="constrained")
    axes, font, y = figure.add_subplot(), FontProperties(size=_WORD_SIZE), 0.0
    for example in examples:
        axes.text(0, y + 9, short(example.caption, 115), size=8, color=GREY, va="baseline")
        x, y = 0.0, y + 14
        for word, colour in zip(example.names, example.colours, strict=True):
            width = text_to_path.get_text_width_height_descent(word, font, False)[0] + 2 * _PAD
            if x + width > _WIDTH:
                x, y = 0, y + _LINE
            axes.add_patch(Rectangle((x, y), width, _LINE - _GAP, color=colour, lw=0))
            axes.text(x + width / 2, y + 12, word, size=_WORD_SIZE, ha="center", va="baseline")
            x += width + _GAP
        y += _LINE + 8
    axes.set(xlim=(0, _WIDTH), ylim=(y, 0))
    axes.set_axis_off()
    figure.set_size_inches(_WIDTH / 72 + 0.1, y / 72 + 0.75)
    return figure


def _graphs(examples: Sequence[Example]) -> Figure:
    figure, places = grid(len(examples), 3, 8.4 / min(3, len(examples)), 3.1)
    for axes, example in zip(places, examples, strict=True):
        points = example.positions
        axes.add_collection(LineCollection(list(points[example.edges]), colors="#aaaaaa", lw=0.7))
        nodes = zip(points, example.colours, example.marked, example.labels, strict=True)
        for (x, y), colour, marked, label in nodes:
            ring = {"ec": "black", "lw": 1.6} if marked else {"ec": "#888888", "lw": 0.5}
            axes.add_patch(Circle((x, y), example.radius, fc=colour, zorder=2 + marked, **ring))
            beside = 0 if len(label) <= 3 else example.radius + 0.035
            axes.text(x, y - beside, label, size=7, ha="center", va="center", zorder=4)
        axes.set(xlim=(-0.07, 1.07), ylim=(1.07, -0.1), aspect="equal")
        axes.set_title(wrapped(example.caption, 44), size=8, color=GREY)
        axes.set_axis_off()
    return figure


@styled()
def feature_figure(
    features: Mapping[str, np.ndarray],
    classes: np.ndarray,
    rows: Mapping[str, np.ndarray],
    class_names: Sequence[str],
    note: str,
) -> Figure:
    """A t-SNE map for each method. Its rows share one map, so that they can be compared.

    Args:
        features: Each method's features of the same n graphs, `[n, width]`.
        classes: Each graph's class, or -1, `[n]`.
        rows: The graphs that each row shows, as a mask `[n]`.
    """
    figure, places = grid(len(rows) * len(features), len(features), 2.8, 2.6)
    figure.set_figwidth(figure.get_figwidth() + 1.2)
    for column, (method, values) in enumerate(features.items()):
        points, own = _tsne(values), places[column :: len(features)]
        own[0].set_title(wrapped(method, 30))
        for axes, (name, shown) in zip(own, rows.items(), strict=True):
            _scatter(axes, points[shown], classes[shown])
            axes.update_datalim(points)
            axes.set(xticks=[], yticks=[], ylabel=name if column == 0 else "")
    present = np.unique(classes).tolist()[: 2 * len(COLOURS)]
    keys = [Line2D([], [], ls="", color=_colour(c), marker=_marker(c)) for c in present]
    names = [short(class_names[c], 18) if c >= 0 else "unknown" for c in present]
    figure.legend(keys, names, loc="outside right center")
    return footnote(figure, note)


def _tsne(values: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    if len(values) < 3 or not np.ptp(values, axis=0).any():
        return np.zeros((len(values), 2))
    start = "pca" if values.shape[1] > 1 else "random"
    perplexity = min(30, (len(values) - 1) / 3)
    return TSNE(perplexity=perplexity, init=start, random_state=0).fit_transform(values)


def _scatter(axes: Axes, points: np.ndarray, classes: np.ndarray) -> None:
    """In the given order within each kind of marker, so that no class covers the others."""
    markers = np.array([_marker(c) for c in classes])
    for marker in np.unique(markers):
        own = markers == marker
        colours = [_colour(c) for c in classes[own]]
        x, y = points[own].T
        axes.scatter(x, y, s=7, c=colours, marker=str(marker), alpha=0.75, lw=0)
    axes.spines[:].set(visible=True, color="#cccccc")


def _colour(label: int) -> str:
    return "#cccccc" if label < 0 else COLOURS[label % len(COLOURS)]


def _marker(label: int) -> str:
    return _MARKERS[max(label, 0) // len(COLOURS) % len(_MARKERS)]
