"""Turn finished runs into a table."""

import sys
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from gpcd.commands.launch import launch
from gpcd.errors import UserError
from gpcd.experiments.config import to_plain
from gpcd.records import Record
from gpcd.reporting.formats import Format, Sheet, render
from gpcd.reporting.results import export_results, leaves, read_results
from gpcd.reporting.table import View, check_keys, graph_table
from gpcd.reporting.table_layout import shown
from gpcd.settings import check_settings
from gpcd.storage import write_text

_FILTERS = {
    "method": "method.name",
    "dataset": "dataset.name",
    "noise": "noise.name",
    "seed": "seed",
}
_LISTS = ("rows", "choose", *_FILTERS)
_SUFFIXES: dict[str, Format] = {".tex": "latex", ".csv": "csv"}


@dataclass(frozen=True)
class Files:
    """The keys of configs/table.yaml that say what to read and write."""

    runs: list[str]
    where: dict[str, Any] | None = None
    format: Format | None = None
    out: str | None = None
    export: str | None = None


def table(config: DictConfig) -> None:
    settings = to_plain(config)
    settings |= {key: _listed(settings[key]) for key in ("runs", *_LISTS)}
    named = {key: values for name, key in _FILTERS.items() if (values := settings.pop(name))}
    viewing = {field.name: settings.pop(field.name) for field in fields(View)}
    view, files = View(**check_settings(View, viewing)), Files(**check_settings(Files, settings))
    results = _matching(read_results(files.runs), dict(leaves(files.where or {})), named)
    out = None if files.out is None else Path(files.out).expanduser()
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
    return [graph_table(graphs, view)]


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _matching(results: list[Record], where: dict[str, Any], named: dict[str, Any]) -> list[Record]:
    """The results that have a wanted value of each key. `where` passes those without the key."""
    settings = [dict(leaves(result["config"])) for result in results]
    check_keys(list(where), sorted({key for own in settings for key in own}), "where")
    kept = list(zip(results, settings, strict=True))
    for key, wanted in (where | named).items():
        accepted = {_loosely(value) for value in [wanted, *_listed(wanted)]}
        present = sorted({shown(own[key]) for _, own in kept if key in own})
        if not accepted & {_loosely(value) for value in present}:
            raise UserError(f"No run has {key}={shown(wanted)}. They have: {', '.join(present)}.")
        kept = [
            (result, own)
            for result, own in kept
            if (_loosely(own[key]) in accepted if key in own else key not in named)
        ]
    return [result for result, _ in kept]


def _loosely(value: Any) -> str:
    """So that `reddit_multi_5k`, the config's name, finds REDDIT-MULTI-5K."""
    return shown(value).lower().replace("-", "_")


def _bracketed(argument: str) -> str:
    """`method=cc,gpcd` as the list that it means here, where Hydra would see a sweep."""
    key, _, value = argument.partition("=")
    return f"{key}=[{value}]" if key in _LISTS and "," in value and value[0] != "[" else argument


def main() -> None:
    sys.argv[1:] = map(_bracketed, sys.argv[1:])
    launch(table, "table")
