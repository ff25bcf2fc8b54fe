"""Draw one of the papers' figures from finished runs."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Le
from omegaconf import DictConfig

from gpcd.commands.filters import FILTERS, listed, matching, spelt_out
from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.record import Record
from gpcd.settings import Count
from gpcd.settings.checks import check_settings

if TYPE_CHECKING:
    from gpcd.reporting.papers.score_figures import Drawn

_COUNTS: dict[object, int] = {3: 6, 9: 12, 10: 12, 5: 1000, "auc": 1000}
_MOST_EXAMPLES = 60
_PAPER_METHODS: dict[object, tuple[str, ...]] = {
    **dict.fromkeys((3, 9, 10), ("gpcd",)),
    4: ("gpcd_no_aux", "gpcd_no_lambda", "gpcd", "gpcd_plus"),
    5: ("arma", "pico", "gpcd"),
}


@dataclass(frozen=True)
class FigureConfig:
    """The keys of configs/figure.yaml, besides `only`."""

    figure: Literal[1, 3, 4, 5, 6, 9, 10, 11, "auc", "uncertainty"]
    runs: list[str]
    out: str = "figures"
    where: dict[str, Any] | None = None
    count: Annotated[Count, Le(20_000)] | None = None
    draw: Annotated[int, Ge(0)] = 0
    input: str | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        shades = self.figure in (3, 9, 10)
        if self.input is not None and not shades:
            raise UserError("input= is for Figures 3, 9 and 10. Leave it out.")
        if self.draw and (not shades or self.input is not None):
            raise UserError("draw= is for a run's own graphs in Figures 3, 9 and 10. Leave it out.")
        if self.count is not None and self.figure not in _COUNTS:
            raise UserError("count= is for Figures 3, 5, 9, 10 and auc. Leave it out.")
        if shades and (self.count or 0) > _MOST_EXAMPLES:
            raise UserError(f"At most {_MOST_EXAMPLES} graphs fit in one figure. Lower count=.")


def figure(composed: DictConfig) -> None:
    from gpcd.reporting.figures.style import save

    raw = to_plain(composed)
    named = {FILTERS[name]: listed(own) for name, own in raw.pop("only").items() if listed(own)}
    config = FigureConfig(**check_settings(FigureConfig, raw | {"runs": listed(raw["runs"])}))
    folder = Path(config.out).expanduser()
    if folder.is_file() or folder.suffix.lower() in (".png", ".pdf"):
        raise UserError(f"out={folder} looks like a file. Name a folder for the PNG and the PDF.")
    drawn = _draw(config, _chosen(config, named))
    name = f"figure{config.figure}" if isinstance(config.figure, int) else config.figure
    paths = save(drawn.figure, folder / name)
    print(*drawn.numbers, f"Wrote {' and '.join(map(str, paths))}", sep="\n")


def _chosen(config: FigureConfig, named: dict[str, list[Any]]) -> list[Record]:
    """The runs that pass the filters. Without `method=`, the paper's methods if there are any."""
    from gpcd.reporting.inspection.finished import finished_runs

    nodes = config.figure == "uncertainty"
    records = [run for run in finished_runs(config.runs) if (run["kind"] == "node") == nodes]
    if not records:
        script = "causal_inference.py" if nodes else "train.py"
        raise UserError(f"This figure needs runs of {script}. Set runs= to a folder of them.")
    records = matching(records, config.where or {}, named)
    if not records:
        raise UserError("No run has all of those values. Give fewer.")
    wanted = () if "method.name" in named else _PAPER_METHODS.get(config.figure, ())
    return [
        run for run in records if wanted and run["config"]["method"]["name"] in wanted
    ] or records


def _draw(config: FigureConfig, records: list[Record]) -> "Drawn":
    from gpcd.data.dataset import TEST, TRAIN, VAL
    from gpcd.reporting.papers import model_figures, score_figures

    count, device = config.count or _COUNTS.get(config.figure, 0), config.device
    match config.figure:
        case 1:
            return score_figures.motivation(records)
        case 3 | 9 | 10:
            split = {3: VAL, 9: TRAIN, 10: TEST}[config.figure]
            return model_figures.shaded(records, split, count, device, config.input, config.draw)
        case 4:
            return model_figures.sentiment_focus(records, device)
        case 5:
            return model_figures.feature_maps(records, count, device)
        case 6:
            return score_figures.training(records)
        case 11:
            return score_figures.sensitivity(records)
        case "auc":
            return model_figures.recovery(records, count, device)
        case "uncertainty":
            return score_figures.uncertainty(records)


def main() -> None:
    sys.argv[1:] = map(spelt_out, sys.argv[1:])
    launch(figure, "figure")
