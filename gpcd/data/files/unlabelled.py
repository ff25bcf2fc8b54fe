"""New graphs, with the features that a model was trained on."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpcd.data.dataset import GraphDataset
from gpcd.data.files import inputs
from gpcd.data.files.conllu import read_conllu
from gpcd.data.files.inputs import Input, Options
from gpcd.data.files.molecules import molecule_graphs
from gpcd.data.files.node_features import Schema, schema_of
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import some
from gpcd.data.sources.tu import find_parts, read_tu
from gpcd.data.text.pipeline import parsed_graphs, sentence_graphs
from gpcd.errors import UserError

_EDGES = "a folder with edges.csv"
# For each kind of reader, the kinds of input that it takes, and those in words.
_ACCEPTED = {
    "edges": (("edges",), _EDGES),
    "numeric": (("edges",), _EDGES),
    "tu": (("tu", "edges"), f"a TU folder or archive, or {_EDGES}"),
    "smiles": (("table",), "a table with a smiles column"),
    "sentences": (("table", "conllu"), "a table with a text column, or a CoNLL-U file"),
}


def read_new_graphs(path: str | Path, reader: Mapping[str, Any]) -> GraphDataset:
    """Unlabelled graphs, with the features of the data set whose `reader` is given.

    Labels in the files are not read. A category that the training data lacked gives zeros.
    That, and whatever else was skipped or assumed, is warned of.
    """
    if (kind := reader.get("kind")) not in _ACCEPTED:
        raise UserError(
            f"The model does not say how to read files (its reader is {kind!r}). If it was "
            "trained from Python, predict from Python; otherwise upgrade gpcd."
        )
    stored = {key: reader[key] for key in inputs.STORED_OPTIONS if key in reader}
    given = inputs.open_input(path, Options(**stored))
    kinds, in_words = _ACCEPTED[kind]
    if given.kind not in kinds:
        raise UserError(f"The model takes {in_words}, and {given.path} is not that.")
    if given.kind == "edges":
        data = inputs.from_edge_tables(given, lambda table: _columns(table, reader))
    elif given.kind == "tu":
        data = read_tu(find_parts(given.path)[1], directed=reader["directed"], reader=reader)
    elif kind == "smiles":
        _, rows, ids = inputs.read_single_table(given, "smiles")
        data = replace(molecule_graphs(rows, schema_of(reader)), ids=ids)
    else:
        data = _sentences(given, reader)
    notes = data.source.get("notes", []) + given.notes
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return replace(data, reader=dict(reader), source={**data.source, "notes": notes})


def _columns(table: Table, reader: Mapping[str, Any]) -> Schema:
    """Columns by their names in training or, where they had none, in the order of the table."""
    if reader["kind"] == "edges":
        width = len(wanted := schema_of(reader))
    else:
        labels = reader.get("node_labels", [])
        numbers = reader["width"] if reader["kind"] == "numeric" else reader["attributes"]
        kinds = [None] * numbers + [list(map(str, known)) for known in labels]
        wanted, width = dict(zip(table.columns, kinds, strict=False)), len(kinds)
        if width and table.columns and len(table.columns) != width:
            raise UserError(
                f"{table.file} has {len(table.columns)} feature columns "
                f"({some(list(table.columns))}), but the model takes {numbers} numbers"
                + (f", then {len(labels)} node label(s)." if labels else ".")
            )
    if width and not table.columns:
        names = f": {some(list(wanted), 20)}" if wanted else ""
        raise UserError(
            f"The model was trained on node features. Give {table.file} the columns graph, node "
            f"and {width} more{names}."
        )
    table.note_unused(*wanted)
    return wanted


def _sentences(given: Input, reader: Mapping[str, Any]) -> GraphDataset:
    if given.kind == "conllu":
        ids, words, heads = read_conllu(given.main)
        built = parsed_graphs(words, heads, reader["embedder"])
    elif reader["parser"] is None:
        raise UserError("The model was trained on CoNLL-U trees. Give a CoNLL-U file.")
    else:
        _, rows, ids = inputs.read_single_table(given, "text")
        texts = rows.columns["text"].tolist()
        built = sentence_graphs("files", texts, reader["parser"], reader["embedder"])
        if (now := built.reader["parser_identity"]) != (then := reader["parser_identity"]):
            rows.note(f"the parser is now {now}, but was {then} in training.")
    if built.reader["width"] != reader["width"]:
        raise UserError(
            f"The text encoder {reader['embedder']} gives {built.reader['width']} features, but "
            f"gave {reader['width']} in training. Put the original back in its place."
        )
    return replace(built, ids=ids)
