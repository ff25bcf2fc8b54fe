"""Telling what kind of input a path is, and reading its graphs."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import unlabelled
from gpcd.data.fetch import file_hash
from gpcd.data.files import conllu
from gpcd.data.files.annotations import VOTE_COLUMNS
from gpcd.data.files.edge_tables import Repeats, Structure, read_structure
from gpcd.data.files.node_features import Schema, describe, feature_matrix, infer_schema
from gpcd.data.files.numbers import Decimal
from gpcd.data.files.tables import Table, column_name, find_table, read_table
from gpcd.data.reading.categories import natural_order, some
from gpcd.data.reading.folders import File, list_files
from gpcd.data.sources.tu import tu_files, used_parts
from gpcd.errors import UserError

Kind = Literal["edges", "table", "tu", "conllu"]
TABLES = ("nodes", "labels", "truth", "splits")
# The options that new graphs must share with the training data.
STORED_OPTIONS = ("directed", "repeated_edges", "decimal")


@dataclass(frozen=True)
class Options:
    """How to read tables; `load_files` describes each."""

    directed: bool = False
    repeated_edges: Repeats = "merge"
    decimal: Decimal = "auto"
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()


@dataclass
class Input:
    """A user's path, with a record of what has been read from it.

    Attributes:
        main: The table of edges, the single table, the CoNLL-U file or the TU folder.
        files: The files among which other tables are looked for.
    """

    path: Path
    kind: Kind
    main: File
    files: list[File]
    options: Options
    notes: list[str] = field(default_factory=list)
    used: list[File] = field(default_factory=list)
    columns: set[str] = field(default_factory=set)

    def read(self, file: File, needed: Sequence[str], optional: Sequence[str] = ()) -> Table:
        ignore = list(map(column_name, self.options.ignore))
        table = read_table(file, needed, optional, ignore, self.notes)
        self.used.append(file)
        self.columns |= set(table.columns)
        return table.without(ignore)

    def beside(self, stem: str, needed: Sequence[str], *optional: str) -> Table | None:
        file = find_table(self.files, stem)
        return None if file is None or file == self.main else self.read(file, needed, optional)

    def to_read(self, tables: Sequence[str]) -> list[File]:
        """The files that training reads, given the `tables` that its task knows."""
        beside = {
            t: find_table(self.files, t) for t in tables if t != "nodes" or self.kind == "edges"
        }
        if self.kind == "table" and beside["labels"] and has_votes(read_single_table(self)[0]):
            del beside["labels"]
        graphs = used_parts(self.path) if self.kind == "tu" else [self.main]
        return [*graphs, *filter(None, beside.values())]

    def hash_of_read(self, start: str = "") -> str:
        hashes = map(file_hash, dict.fromkeys(file.path for file in self.used))
        return hashlib.sha256("".join([start, *hashes]).encode()).hexdigest()

    def check_options(self) -> None:
        """Refuse the name of a column that no table has had."""
        for key in ("categorical", "ignore"):
            for name in getattr(self.options, key):
                if column_name(name) not in self.columns:
                    raise UserError(
                        f"dataset.{key} names {name!r}, but there is no such column. "
                        f"There are {some(natural_order(self.columns), 20)}."
                    )


def open_input(path: str | Path, options: Options) -> Input:
    path = Path(path).expanduser()
    if not path.exists():
        raise UserError(f"There is no file or folder {path.absolute()}. Check the path.")
    if path.is_file() and path.suffix.lower() != ".zip":
        main = File(path)
        kind: Kind = "edges" if find_table([main], "edges") else "table"
        kind = "conllu" if main.suffix in conllu.SUFFIXES else kind
        return Input(path, kind, main, list_files(path.parent), options)
    files = list_files(path)
    if edges := find_table(files, "edges"):
        return Input(path, "edges", edges, files, options)
    trees = [file for file in files if file.suffix in conllu.SUFFIXES]
    if len(trees) == 1:
        return Input(path, "conllu", trees[0], files, options)
    if tu_files(path):
        return Input(path, "tu", File(path), files, options)
    raise UserError(
        f"{path} holds no edges.csv, no TU data set and no single CoNLL-U file "
        f"(it has {some([file.name for file in files]) or 'no files'}). "
        "For a table of SMILES or sentences, give the path of the file itself."
    )


def has_votes(table: Table) -> bool:
    return "label" in table or "candidates" in table


def read_edge_tables(
    given: Input, keys: Sequence[str], choose: Callable[[Table], Schema] | None = None
) -> tuple[Structure, Any, Schema]:
    """The structure, the features and their schema, which `choose` gives for the node columns.

    `keys` is `["graph"]`, or empty if all nodes belong to one graph.
    """
    options, used = given.options, [*keys, "source", "target"]
    edges = given.read(given.main, used, ["weight"])
    edges.note_unused(*used, "weight")
    edges = edges.without(set(edges.columns) - {*used, "weight"})
    nodes = given.beside("nodes", [*keys, "node"])
    structure = read_structure(
        edges, nodes, options.directed, options.repeated_edges, options.decimal
    )
    none = Table(File(given.path / "nodes.csv"), {}, structure.node_rows)
    features = none if nodes is None else nodes.without([*keys, "node"])
    categorical = list(map(column_name, options.categorical))
    schema = infer_schema(features, categorical) if choose is None else choose(features)
    return structure, feature_matrix(features, schema, options.decimal)[structure.node_rows], schema


def from_edge_tables(given: Input, choose: Callable[[Table], Schema] | None = None) -> GraphDataset:
    structure, x, schema = read_edge_tables(given, ["graph"], choose)
    stored = {key: getattr(given.options, key) for key in STORED_OPTIONS}
    reader = {"kind": "edges", "columns": describe(schema), **stored}
    graphs = structure.edges.pack(x, structure.sizes)
    return unlabelled(graphs, structure.node_names, reader, structure.edges.counts, structure.ids)


def read_single_table(given: Input, content: str = "smiles|text") -> tuple[Table, Table, list[str]]:
    """A table of `content` with a `graph` column, the first row of each graph, and their ids.

    Without an id column, graphs are numbered from 1. With one, a graph may have several rows.
    """
    table = given.read(given.main, [content], ["graph", *VOTE_COLUMNS, "truth", "split"])
    if len(table) == 0:
        raise UserError(f"{table.file} has no rows below its header.")
    columns = [name for name in content.split("|") if name in table]
    if len(columns) > 1:
        raise UserError(
            f"{table.file} has both a smiles and a text column. "
            "Leave one out, as with dataset.ignore=[text]."
        )
    if "graph" not in table:
        table.columns["graph"] = np.arange(1, len(table) + 1).astype(np.dtypes.StringDType())
    coded = table.coded("graph")
    ids = natural_order(coded.values)
    _, first, graph = np.unique(coded.within(ids), return_index=True, return_inverse=True)
    cells = table.coded(columns[0]).codes
    if (differs := cells != cells[first][graph]).any():
        row = int(differs.argmax())
        table.fail(
            row,
            f"graph {coded.at(row)!r} has another {columns[0]} in row "
            f"{table.numbers[first[graph[row]]]}. Give each its own id.",
        )
    return table.without(columns), table.only(first), ids
