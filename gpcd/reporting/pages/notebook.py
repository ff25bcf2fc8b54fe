"""A round of labelling in Python: its tables, and its page."""

import html
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pandas import DataFrame

from gpcd.review import Round
from gpcd.review.worksheet import worksheet
from gpcd.system.outputs import write_output


class Report:
    """What an estimator's `review` returns.

    Attributes:
        queue: The items to ask an expert about, as in `review_sheet.csv`.
        status: Which items are settled, as in `item_status.csv`.
        annotators: As in `annotators.csv`, or None.
        figures: As under `review` in `result.json`.
    """

    def __init__(self, state: Round, warnings: Sequence[str]) -> None:
        self._state, self._warnings, ids = state, list(warnings), {state.unit: int}
        self.queue: DataFrame = state.queue.astype(ids).reset_index(drop=True)
        self.status: DataFrame = state.status.astype(ids)
        self.annotators: DataFrame | None = state.people
        self.figures: dict[str, Any] = state.figures

    @cached_property
    def page(self) -> str:
        """The report, as HTML."""
        from gpcd.reporting.inspection.reviewing import draw_molecules
        from gpcd.reporting.pages.render import render_page
        from gpcd.reporting.pages.review import Review, review_content

        sheet, data = worksheet(self._state), {"items": len(self._state.ids)}
        record: Any = {"config": {}, "data": data, "target": None, "notes": [], "resolved": None}
        draw_molecules(review := Review(sheet, self._state.class_names, noun=sheet["noun"]))
        content = review_content(record, [review], {})
        return render_page("round.html", record, notes=self._warnings, legend="", **content)

    def save(self, path: str | Path) -> None:
        """Write the page."""
        write_output(Path(path).expanduser(), self.page)

    def _repr_html_(self) -> str:
        return f'<iframe srcdoc="{html.escape(self.page)}" width="100%" height="700"></iframe>'
