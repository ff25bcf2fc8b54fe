"""A user's own graphs, with their labels: `dataset=files`."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from gpcd.data.dataset import UNKNOWN, GraphDataset
from gpcd.data.files import inputs
from gpcd.data.files.annotations import VOTE_COLUMNS, Annotations
from gpcd.data.files.conllu import read_conllu
from gpcd.data.files.edge_tables import Repeats
from gpcd.data.files.inputs import Input, Options
from gpcd.data.files.molecules import molecule_graphs
from gpcd.data.files.numbers import Decimal
from gpcd.data.files.tables import Table
from gpcd.data.sources.tu import load_tu
from gpcd.data.text.embedder import DEFAULT_EMBEDDER
from gpcd.data.text.parser import DEFAULT_PARSER
from gpcd.data.text.pipeline import parsed_graphs, sentence_graphs
from gpcd.errors import UserError


def load_files(
    path: str | Path,
    classes: list[str] | None = None,
    directed: bool = False,
    repeated_edges: Repeats = "merge",
    categorical: list[str] | None = None,
    ignore: list[str] | None = None,
    decimal: Decimal = "auto",
    parser: str = DEFAULT_PARSER,
    embedder: str = DEFAULT_EMBEDDER,
) -> GraphDataset:
    """Read any of the formats in docs/file-formats.md.

    Whatever was skipped, merged or assumed is told in `source["notes"]`, which `audit` repeats.

    Args:
        path: A folder or zip archive of tables or in the TU format, a table of SMILES or
            sentences, or a CoNLL-U file.
        classes: The classes, in order. Any other label is then an error.
        directed: Keep edges as listed. Otherwise each edge counts both ways.
        repeated_edges: Count an edge that is listed several times once, or sum its weights.
        categorical: Node columns that hold categories, although they look like numbers.
        ignore: Columns to leave out, in any table.
        decimal: The mark that starts the decimals, for numbers such as `1,234`.
        parser: For sentences, a spaCy model's name or folder.
        embedder: For sentences and CoNLL-U, a BERT-like model's name or folder.
    """
    options = Options(directed, repeated_edges, decimal, categorical or (), ignore or ())
    given = inputs.open_input(path, options)
    table, data, truth = None, None, {}
    # Embedding takes long, so `build` waits until the labels have been checked.
    if given.kind == "table":
        table, rows, ids = inputs.read_single_table(given)
        build = partial(molecule_graphs, rows)
        if "text" in rows:
            build = partial(
                sentence_graphs, "files", rows.columns["text"].tolist(), parser, embedder
            )
    elif given.kind == "conllu":
        ids, words, heads = read_conllu(given.main)
        given.used.append(given.main)
        build = partial(parsed_graphs, words, heads, embedder)
    else:
        data = (
            load_tu(None, path, directed) if given.kind == "tu" else inputs.from_edge_tables(given)
        )
        ids = data.graph_ids
        truth = {g: data.class_names[y] for g, y in enumerate(data.y.tolist()) if y != UNKNOWN}
    annotations = Annotations(ids, classes=classes, truth=truth)
    _annotate(annotations, given, table)
    given.check_options()
    labels, data = annotations.tensors(given.path), data or build()
    source = data.source | {
        "kind": "files",
        "format": given.kind,
        "sha256": given.hash_of_read(data.source.get("sha256", "")),
        "notes": data.source.get("notes", []) + given.notes,
    }
    return replace(data, **labels, ids=ids, source=source)


def _annotate(annotations: Annotations, given: Input, table: Table | None) -> None:
    """Labels come from the single table itself if it has them, else from the files beside it."""
    own_votes = table is not None and inputs.has_votes(table)
    votes = table if own_votes else given.beside("labels", ["graph"], *VOTE_COLUMNS)
    if votes is None and table is not None and set(table.columns) - {"graph", "truth", "split"}:
        votes = table
    if votes is not None:
        annotations.add_votes(votes)
    if table is not None and votes is not table:
        annotations.add_extras(table)
        table.note_unused("graph", "truth", "split")
    if (truth := given.beside("truth", ["graph", "label|truth"])) is not None:
        column = "truth" if "truth" in truth else "label"
        annotations.add_truth(truth, column)
        truth.note_unused("graph", column)
    if (splits := given.beside("splits", ["graph", "split"])) is not None:
        annotations.add_splits(splits)
        splits.note_unused("graph", "split")
    if not annotations.votes and (annotations.votes is not None or not annotations.truth):
        raise UserError(
            f"There are no labels for {given.path}. Add "
            + ("a candidates column, with a|b in a cell, or " if table is not None else "")
            + "a labels.csv with the columns graph,label and a row for each vote."
        )
