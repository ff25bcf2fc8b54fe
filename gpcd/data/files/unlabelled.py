"""New graphs, read as a model's training data was, and with the same features."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gpcd.data.dataset import GraphDataset
from gpcd.data.files import graph_tables
from gpcd.data.files.advice import advised
from gpcd.data.files.conllu import read_conllu
from gpcd.data.files.inputs import Input, open_input
from gpcd.data.files.labels import read_annotations
from gpcd.data.files.molecule_graphs import molecule_graphs
from gpcd.data.files.node_features import Schema, schema_of
from gpcd.data.files.options import Options
from gpcd.data.files.single_table import read_single_table
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import some
from gpcd.data.reading.folders import Frame
from gpcd.data.sources.tu import find_parts, read_tu
from gpcd.data.text.pipeline import parsed_graphs, sentence_graphs
from gpcd.errors import UserError

_EDGES = "a folder with edges.csv"
# For each kind of reader, the kinds of input that it takes, and those in words.
_ACCEPTED = {
    "edges": (("edges",), _EDGES),
    "graphs": (("graphs", "table"), "a table with a row of features for each graph"),
    "numeric": (("edges", "graphs"), f"{_EDGES}, or a table of features"),
    "tu": (("tu", "edges"), f"a TU folder or archive, or {_EDGES}"),
    "smiles": (("table",), "a table with a smiles column, or an SDF file"),
    "sentences": (("table", "conllu"), "a table with a text column, or a CoNLL-U file"),
}


def read_new_graphs(path: str | Path, reader: Mapping[str, Any], **changes: Any) -> GraphDataset:
    """Unlabelled graphs, with the features of the data set whose `reader` is given.

    Labels in the files are not read. A category that the training data lacked gives zeros.
    That, and whatever else was skipped or assumed, is warned of. `source["lost"]` has the ids of
    the graphs that were skipped.

    Args:
        path: A file or folder, in the format of the training data.
        reader: The training data set's `reader`, which a model stores.
        changes: Where these files differ from the training data: arguments of `load_files` such as
            `columns`, `decimal` or `invalid`.
    """
    return new_input(path, reader, changes)


def new_input(
    path: str | Path | Frame,
    reader: Mapping[str, Any],
    changes: Mapping[str, Any],
    labelled: bool = False,
) -> GraphDataset:
    """`read_new_graphs`, perhaps with the labels of a single table."""
    if (kind := reader.get("kind")) not in _ACCEPTED:
        raise UserError(
            f"The model does not say how to read files (its reader is {kind!r}). If it was "
            "trained from Python, predict from Python; otherwise upgrade gpcd."
        )

    def checked(options: Options) -> tuple[Input, Any]:
        given, (kinds, in_words) = open_input(path, options), _ACCEPTED[kind]
        tables = [each for each in ("graphs", "table") if each in kinds]
        given.kind = tables[0] if tables and given.kind in ("graphs", "table") else given.kind
        if given.kind not in kinds:
            raise UserError(f"The model takes {in_words}, and {given.path} is not that.")

        def read() -> tuple[Any, ...]:
            build, ids, whole, own = _read(given, reader, merge=labelled)
            given.features.clear()
            return build, ids, whole, read_annotations(given, ids, own=own) if labelled else {}

        return given, given.gather(read)

    given, (build, ids, whole, labels) = advised(checked, options_of(reader, changes))
    data = graph_tables.with_graph_features(build(), whole)
    source = data.source | given.source(tables=["nodes"]) | {"lost": sorted(given.lost)}
    source["notes"] = data.source.get("notes", []) + source["notes"]
    for note in source["notes"]:
        warnings.warn(note, stacklevel=3)
    return replace(
        data, **labels, ids=ids, reader=dict(reader), source=source, listing=given.listing(ids)
    )


def options_of(reader: Mapping[str, Any], changes: Mapping[str, Any]) -> Options:
    """The options of the training data, with `changes`."""
    stored = reader.get("options") or {"directed": reader.get("directed", False)}
    changed = {key: value for key, value in changes.items() if value is not None}
    named = {role: name for role, name in changed.get("columns", {}).items() if name is not None}
    return Options.of({**stored, **changed, "columns": stored.get("columns", {}) | named})


def _read(
    given: Input, reader: Mapping[str, Any], *, merge: bool
) -> tuple[Callable[[], GraphDataset], list[str], graph_tables.GraphTable | None, Table | None]:
    """A function that builds the graphs, their ids, their own features, and their other columns."""
    nodes, edges, whole = (
        partial(trained_schema, reader, part) for part in ("node", "edge", "graph")
    )
    build: Callable[[], GraphDataset]
    table = None
    if given.kind == "graphs":
        rows = graph_tables.read_graph_table(given, None, nodes)
        assert rows is not None
        return partial(graph_tables.one_node_graphs, rows), rows.ids, None, rows.labels
    if given.kind in ("edges", "tu"):
        if given.kind == "edges":
            weights = reader.get("weighted") is not False
            data = graph_tables.from_edge_tables(given, nodes, edges, weights=weights)
        else:
            data = read_tu(find_parts(given.path)[1], directed=reader["directed"], reader=reader)
            given.lost.update(data.source.get("without_nodes", ()))
        require_weights(given, reader, data.graphs.weight is None and len(data.graphs.source) > 0)
        ids, build = data.graph_ids, partial(replace, data)
    elif given.kind == "conllu":
        ids, words, heads = read_conllu(given.main)
        given.used.append(given.main)
        build = partial(_checked, given, reader, parsed_graphs, words, heads)
    elif reader["kind"] == "smiles":
        _, ids, smiles, table = read_single_table(given, "smiles", merge=merge)
        build = partial(molecule_graphs, smiles, table, reader)
    elif reader["parser"] is None:
        raise UserError("The model was trained on CoNLL-U trees. Give a CoNLL-U file.")
    else:
        _, ids, texts, table = read_single_table(given, "text", merge=merge)
        build = partial(_checked, given, reader, sentence_graphs, "files", texts, reader["parser"])
    if not reader.get("graph_columns") and not reader.get("graph_width"):
        return build, ids, None, table
    if (rows := graph_tables.read_graph_table(given, ids, whole)) is None:
        raise UserError(
            f"The model reads features of whole graphs. Add a graphs.csv to {given.path}."
        )
    return build, ids, rows, table


def require_weights(given: Input, reader: Mapping[str, Any], lacking: bool) -> None:
    if lacking and reader.get("weighted"):
        raise UserError(
            f"The model was trained on weighted edges, and {given.main} has no weight. Fill in a "
            "weight column, or name it with dataset.columns.weight=NAME."
        )


def trained_schema(reader: Mapping[str, Any], part: str, table: Table) -> Schema:
    """Columns by their names in training or, where they had none, in the order of the table."""
    key = "columns" if part == "node" else f"{part}_columns"
    if key in reader:
        width = len(wanted := schema_of(reader, key))
    else:
        labels = reader.get(f"{part}_labels", [])
        numbers = reader.get(f"{part}_width", 0)
        if part == "node":
            numbers = reader["width"] if reader["kind"] == "numeric" else reader["attributes"]
        kinds = [None] * numbers + [list(map(str, known)) for known in labels]
        wanted, width = dict(zip(table.columns, kinds, strict=False)), len(kinds)
        if width and table.columns and len(table.columns) != width:
            raise UserError(
                f"{table.file} has {len(table.columns)} feature columns "
                f"({some(list(table.columns))}), but the model takes {numbers} numbers"
                + (f", then {len(labels)} {part} label(s)." if labels else ".")
            )
    if width and not table.columns and not set(wanted) & set(table.options.ignore):
        names = f": {some(list(wanted), 20)}" if wanted else ""
        raise UserError(
            f"The model was trained on {part} features. Give {table.file} the columns of ids "
            f"and {width} more{names}."
        )
    if part != "edge":
        table.note_unused(*wanted)
    return wanted


def _checked(
    given: Input, reader: Mapping[str, Any], build: Callable[..., GraphDataset], *arguments: Any
) -> GraphDataset:
    """Sentence graphs, from the models that training had."""
    built = build(*arguments, reader["embedder"])
    now, then = built.reader["parser_identity"], reader["parser_identity"]
    if then and now not in (None, then):
        raise UserError(
            f"The parser is now {now}, but was {then} in training, and its trees may differ. Put "
            f"the original back or, to use this one, add parser={reader['parser']}."
        )
    if built.reader["width"] != reader["width"]:
        raise UserError(
            f"The text encoder {reader['embedder']} gives {built.reader['width']} features, but "
            f"gave {reader['width']} in training. Put the original back in its place."
        )
    return built
