"""Turn finished runs into a table."""

import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from omegaconf import DictConfig

from gpcd.commands.filters import FILTERS, LISTS, listed, matching, spelt_out
from gpcd.commands.launch import launch
from gpcd.commands.plain import to_plain
from gpcd.errors import UserError
from gpcd.records.record import Record
from gpcd.records.results import export_results, read_results
from gpcd.reporting.tables.formats import Format, Sheet, render
from gpcd.reporting.tables.graph import View, graph_table
from gpcd.settings.checks import check_settings
from gpcd.system.storage import write_text

_SUFFIXES: dict[str, Format] = {".tex": "latex", ".csv": "csv"}


@dataclass(frozen=True)
class Files:
    """The keys of configs/table.yaml that say what to read and write."""

    runs: list[str]
    kind: Literal["graph", "node"] | None = None
    where: dict[str, Any] | None = None
    format: Format | None = None
    out: str | None = None
    export: str | None = None


def table(config: DictConfig) -> None:
    settings = to_plain(config)
    settings |= settings.pop("only")
    settings |= {key: listed(settings[key]) for key in ("runs", *LISTS)}
    named = {key: values for name, key in FILTERS.items() if (values := settings.pop(name))}
    viewing = {field.name: settings.pop(field.name) for field in fields(View)}
    view, files = View(**check_settings(View, viewing)), Files(**check_settings(Files, settings))
    results = [
        result for result in read_results(files.runs) if files.kind in (None, result["kind"])
    ]
    if not results:
        raise UserError(f"No run has kind={files.kind}. Leave it out.")
    results = matching(results, files.where or {}, named)
    out = None if files.out is None else Path(files.out).expanduser()
    for target in filter(None, (files.out, files.export)):
        if Path(target).expanduser().is_dir():
            raise UserError(f"Cannot write to {target}, which is a folder. Name a file.")
    try:
        if files.export is not None:
            export_results(results, Path(files.export).expanduser())
            print(f"Exported {len(results)} runs to {files.export}.", file=sys.stderr)
        form = files.format or _SUFFIXES.get(out.suffix.lower() if out else "", "markdown")
        text = render(_sheets(results, view), form)
        if out is not None:
            write_text(out, text)
    except OSError as error:
        raise UserError(f"Cannot write there ({error}). Set another `out` or `export`.") from None
    if out is None:
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(encoding="utf-8")
        print(text, end="")


def _sheets(results: list[Record], view: View) -> list[Sheet]:
    graphs = [result for result in results if result["kind"] == "graph"]
    nodes = [result for result in results if result["kind"] == "node"]
    sheets = [graph_table(graphs, view)] if graphs else []
    if view != View(paper=view.paper):
        if not graphs:
            raise UserError(
                "experiment, split, metric, rows, choose and against are for runs of train.py, and "
                "these are of causal_inference.py. Leave them out."
            )
    elif not graphs or any(result.get("test_nodes") for result in nodes):
        from gpcd.reporting.tables.cgi import cgi_tables

        sheets += cgi_tables(nodes)
    return sheets


def main() -> None:
    sys.argv[1:] = map(spelt_out, sys.argv[1:])
    launch(table, "table")
