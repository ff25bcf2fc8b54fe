"""Gathering what a run's report shows. Whatever is gone or has changed becomes a note."""

import csv
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch

from gpcd.data.dataset import TEST, TRAIN, VAL
from gpcd.errors import UserError
from gpcd.experiments.rounds import ROUND, read_round
from gpcd.explain import Cause, inspect_causes
from gpcd.explain.causes import causes_of
from gpcd.explain.evidence import kind_for
from gpcd.methods import GPCD
from gpcd.model.stored import Model
from gpcd.records.record import IDS, RESULT, Record, read_nodes, read_predictions
from gpcd.reporting.inspection.examples import explained, of_each_class, sampled
from gpcd.reporting.inspection.finished import (
    Revisited,
    finished_runs,
    revisit,
    revisit_nodes,
)
from gpcd.reporting.inspection.reviewing import draw_graphs, draw_molecules, draw_nodes, review_of
from gpcd.reporting.pages.cgi import cgi_page
from gpcd.reporting.pages.graph import Findings, graph_page, leading_causes
from gpcd.reporting.pages.render import render_page
from gpcd.reporting.pages.review import review_content
from gpcd.system.spreadsheet import as_text, unguarded
from gpcd.system.storage import read_json

_EXAMPLES, _NEAREST, _SEARCHED_NODES = 6, 20, 200_000
_TABLES = {
    "graph": ("resolved_labels.csv", "label", "confidence"),
    "node": ("predictions.csv", "original", "original_confidence"),
}


def report_of(
    folder: Path,
    device: str = "auto",
    path: str | None = None,
    *,
    examples: bool = True,
    queue: int = 100,
) -> tuple[str, list[str]]:
    """The page for the run in `folder`, and notes on what it lacks.

    Args:
        path: Where the run's `dataset.path` is now.
        examples: Whether to load the data, in order to show graphs.
        queue: How many doubtful items to put to an expert.
    """
    if (folder / ROUND).is_file():
        return _round_report(read_round(folder), path, queue, examples=examples)
    if not (folder / RESULT).is_file():
        inside = next(folder.glob(f"**/{RESULT}"), None) if folder.is_dir() else None
        hint = f", such as {inside.parent}" if inside else ""
        raise UserError(f"{folder} has no {RESULT}. Give one finished run's folder{hint}.")
    record = finished_runs([folder])[0]
    if record["kind"] == "node":
        return _cgi_report(record, path, queue, examples=examples)
    if targets := record.get("targets"):
        length = min(queue, max(queue // len(targets), 10))
        each = (review_of(record, length, words=examples, target=name) for name in targets)
        reviews = list(filter(None, each))
        for review in reviews:
            draw_molecules(review)
        content = review_content(record, reviews, {})
        return render_page("targets.html", record, notes=[], **content), []
    found, arrays = Findings(), None
    try:
        arrays = read_predictions(folder)
        ids = _ids(record, arrays["resolved"], found.notes)
        found.review = review_of(record, queue, words=examples, arrays=arrays, ids=ids)
        found.causes = _causes(Model.load(folder, device))
        if examples:
            _add_examples(found, revisit(record, device, path))
        else:
            found.notes.append("No graphs are shown, because of examples=false.")
    except UserError as error:
        movable = arrays is not None and "path" in record["config"]["dataset"]
        remedy = " If the original files are elsewhere, set input=PATH." if movable else ""
        found.notes.append(f"No graphs are shown.{remedy} {error}")
    return graph_page(record, arrays, found), found.notes


def _cgi_report(
    record: Record, path: str | None, queue: int, *, examples: bool
) -> tuple[str, list[str]]:
    notes, arrays, ids, review, doubted = list[str](), None, [], None, None
    try:
        arrays = read_nodes(record["folder"])
        ids = _ids(record, arrays.get("original", arrays["choice"]), notes)
        review, doubted = review_of(record, queue, words=examples), _doubted(record["folder"])
        if review and examples:
            labels = arrays.get("predicted_node_classifier", arrays["choice"])
            draw_nodes(review, revisit_nodes(record, path), labels, doubted or [])
    except UserError as error:
        notes.append(f"{'No nodes are drawn' if review else 'Only the summary is shown'}. {error}")
    return cgi_page(record, arrays, ids, notes, review, doubted), notes


def _round_report(
    record: Record, path: str | None, queue: int, *, examples: bool
) -> tuple[str, list[str]]:
    """Graphs and nodes are drawn from the data of the run that the round goes back to."""
    review, notes = review_of(record, queue, words=examples), list[str]()
    if review is None:
        raise UserError(f"{record['folder']} has lost its review.json. Resolve the round again.")
    draw_molecules(review)
    try:
        if examples and record["run"] and review.noun in ("graph", "node") and not record["target"]:
            (run,) = finished_runs([record["run"]])
            if run["kind"] == "graph":
                draw_graphs(review, revisit(run, "cpu", path))
            else:
                labels = read_nodes(run["folder"])["predicted_node_classifier"]
                draw_nodes(review, revisit_nodes(run, path), labels, _doubted(run["folder"]) or [])
    except UserError as error:
        notes.append(f"Nothing is drawn. {error}")
    content = review_content(record, [review], {})
    legend = "Orange speaks for the first class named, and blue against it."
    return render_page("round.html", record, notes=notes, legend=legend, **content), notes


def _doubted(folder: Path) -> list[tuple[str, str, float]] | None:
    """None if the file is gone, or was edited beyond reading."""
    with (
        suppress(OSError, ValueError),
        (folder / "doubted_edges.csv").open(encoding="utf-8") as file,
    ):
        return [(unguarded(a), unguarded(b), float(p)) for a, b, p, _ in [*csv.reader(file)][1:]]
    return None


def _ids(record: Record, probabilities: np.ndarray, notes: list[str]) -> list[str]:
    """As stored. Runs of 0.1.0 have them only in their table of labels, if that is not edited."""
    if (record["folder"] / IDS).is_file():
        return read_json(record["folder"] / IDS)["ids"]
    name, label, confidence = _TABLES[record["kind"]]
    classes = list(map(as_text, record["data"]["classes"]))
    try:
        with (record["folder"] / name).open(encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        columns = dict(zip(header, zip(*rows, strict=True), strict=True))
        in_order = list(columns[label]) == [classes[c] for c in probabilities.argmax(1)]
        stated = np.array(columns[confidence], float)
        if in_order and np.allclose(stated, probabilities.max(1), atol=2e-4):
            return [unguarded(cell) for cell, *_ in rows]
    except (OSError, ValueError, KeyError, csv.Error):
        pass
    notes.append(f"{name} is gone or was edited, so positions from #0 stand in for its ids.")
    return [f"#{position}" for position in range(len(probabilities))]


def _causes(model: Model) -> list[Cause] | None:
    return inspect_causes(model) if model.networks and isinstance(model.method, GPCD) else None


def _add_examples(found: Findings, run: Revisited) -> None:
    source = run.model, run.data.dataset, run.data.graphs
    pool = next(filter(len, map(run.members, (TEST, VAL, TRAIN))))
    if run.model.networks and run.data.graphs.sizes.max() > 1:
        found.kind = kind_for(run.model.method, "auto")
        found.examples = explained(*source, of_each_class(pool, run.logits.argmax(1), _EXAMPLES))
    if found.review:
        draw_graphs(found.review, run)
    if not found.causes or run.data.graphs.sizes.max() == 1:
        return
    train = sampled(run.members(TRAIN), len(run.logits))
    sizes = run.data.graphs.sizes[train]
    train = train[sizes.cumsum(0) - sizes < _SEARCHED_NODES]
    names, nodes = run.data.dataset.node_names, run.data.graphs.nodes_of(train).tolist()
    names = None if names is None else [names[node] for node in nodes]
    found.causes = causes_of(run.model, run.data.graphs.select(train), names, _NEAREST)
    shown = leading_causes(found.causes)
    examples = explained(
        *source,
        train[torch.tensor([cause.nearest[0].graph for cause in shown])].tolist(),
        [run.model.class_names.index(cause.label) for cause in shown],
        [cause.nearest[0].node for cause in shown],
    )
    found.cause_examples = {c.index: e for c, e in zip(shown, examples, strict=True)}
