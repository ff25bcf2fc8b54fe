"""The critical-difference plot."""

from matplotlib.figure import Figure

from gpcd.reporting.figures.style import COLOURS, GREY, footnote, short, styled
from gpcd.reporting.tables.ranks import Ranking


@styled()
def rank_figure(ranking: Ranking, *, unequal: bool) -> Figure:
    """Each row hangs from its mean rank, and bars join those that are tied."""
    count, ties = len(ranking.means), ranking.ties()
    half, top = (count + 1) // 2, 0.5 * len(ties) + 1
    figure = Figure(figsize=(8, 0.25 * (half + top) + 1.4), layout="constrained")
    axes = figure.add_subplot()
    for place, (label, rank) in enumerate(ranking.means.items()):
        left = place < half
        edge, depth = (1, top + place) if left else (count, top + count - 1 - place)
        axes.plot([rank, rank, edge], [0, depth, depth], color=GREY, lw=0.9, clip_on=False)
        text = f"  {short(label, 44)} ({rank:.2f})  "
        axes.text(edge, depth, text, ha="right" if left else "left", va="center")
    for place, span in enumerate(ties, 1):
        axes.plot(span, [0.5 * place] * 2, color=COLOURS[0], lw=3.5, clip_on=False)
    axes.set(xlim=(1, count), ylim=(top + half - 0.5, 0), xticks=range(1, count + 1), yticks=[])
    axes.xaxis.tick_top()
    axes.spines[:].set_visible(False)
    axes.spines["top"].set_visible(True)
    axes.set_title(f"Mean rank (critical difference {ranking.critical:.2f})")
    caveat = " Not all rows ran on equal terms: see † in the table." * unequal
    return footnote(figure, f"{ranking} A bar joins rows that the tests do not tell apart.{caveat}")
