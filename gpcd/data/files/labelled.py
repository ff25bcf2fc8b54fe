"""A user's own graphs, with their labels: `dataset=files`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from gpcd.data.dataset import UNKNOWN, GraphDataset
from gpcd.data.files import graph_tables
from gpcd.data.files.advice import advised
from gpcd.data.files.conllu import read_conllu
from gpcd.data.files.inputs import Input, holds_one_graph, open_input
from gpcd.data.files.labels import read_annotations
from gpcd.data.files.molecule_graphs import molecule_graphs
from gpcd.data.files.options import Decimal, Invalid, Layout, Options, RepeatedVotes, Repeats, Salts
from gpcd.data.files.single_table import read_single_table
from gpcd.data.files.targets import read_targets
from gpcd.data.reading.folders import Frame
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
    *,
    columns: dict[str, str | None] | None = None,
    edge_features: list[str] | None = None,
    use: list[str] | None = None,
    missing: list[str] | None = None,
    layout: Layout = "auto",
    invalid: Invalid = "error",
    salts: Salts = "keep",
    ordinal: bool = False,
    targets: list[str] | Literal["all"] | None = None,
    multilabel: bool = False,
    repeated_votes: RepeatedVotes = "all",
) -> GraphDataset:
    """Read any of the formats in docs/file-formats.md.

    Whatever was skipped, merged or assumed is told in `source["notes"]`, which `audit` repeats.
    `source["reading"]` has the files, the columns' roles and the skipped rows.

    Args:
        path: A folder or zip archive of tables or in the TU format, a table of features,
            SMILES or sentences, an SDF file or a CoNLL-U file.
        classes: The classes, in order. Any other label is then an error.
        directed: Keep edges as listed. Otherwise each edge counts both ways.
        repeated_edges: Count an edge that is listed several times once, or sum its weights.
        categorical: Feature columns that hold categories, although they look like numbers.
        ignore: Columns to leave out, in any table.
        decimal: The mark that starts the decimals, for numbers such as `1,234`.
        parser: For sentences, a spaCy model's name or folder.
        embedder: For sentences and CoNLL-U, a BERT-like model's name or folder.
        columns: The column that plays a role, such as `{"label": "SR-p53"}`, in any table.
        edge_features: Columns of the table of edges.
        use: Columns that are features, although they look like ids or copies of the label.
        missing: Cells that stand for no value, beside the usual ones such as `N/A`.
        layout: What the columns of a table without a label column are.
        invalid: Stop at rows that cannot be used, or skip them. Either way all are named.
        salts: Keep all parts of a molecule, or strip all but the largest.
        ordinal: The classes are ordered, like ratings. Unless they are numbers, list `classes`.
        targets: Several label columns, to be learned together. They are in `targets`.
        multilabel: Every label in a cell is true. Each becomes a target, with `no` and `yes`.
        repeated_votes: `last` lets an annotator's later row on an item replace the earlier ones.
    """
    options = Options.of(locals())
    if holds_one_graph(path, options):
        raise UserError(
            f"{path} holds one graph, since its edges.csv has no graph column. To classify its "
            "nodes, use gpcd train or gpcd.data.load_node_files."
        )
    return load_input(path, options, parser, embedder)


def load_input(
    path: str | Path | Frame,
    options: Options,
    parser: str = DEFAULT_PARSER,
    embedder: str = DEFAULT_EMBEDDER,
    *,
    labelled: bool = True,
    order: Callable[[list[str]], list[str]] = list,
) -> GraphDataset:
    """`load_files`, perhaps without labels. `order` sorts the classes."""

    def checked(options: Options) -> tuple[Input, Any]:
        given = replace(open_input(path, options), order=order)
        return given, given.gather(lambda: _read(given, parser, embedder, labelled))

    # Embedding takes long, so `build` waits until all rows and labels have been checked.
    given, (build, ids, whole, labels) = advised(checked, options)
    data = graph_tables.with_graph_features(build(), whole)
    source = data.source | given.source(data.source.get("sha256", ""))
    source |= {"kind": "files", "format": given.kind}
    source["notes"] = data.source.get("notes", []) + source["notes"]
    reader = data.reader | given.reader()
    data = replace(data, ids=ids, source=source, reader=reader, listing=given.listing(ids))
    if not (options.targets or options.multilabel):
        return replace(data, **labels)
    each = {name: replace(data, **own) for name, own in labels.items()}
    return replace(next(iter(each.values())), targets=each)


def read_own_labels(
    path: str | Path, options: Options, unit: str
) -> tuple[list[str], dict[str, Any], list[str]]:
    """The ids, the labels and the notes of a data set of graphs or nodes, which is not built."""

    def checked(options: Options) -> Any:
        def read() -> tuple[Any, Any]:
            if unit == "graph":
                return _read(given, "", "", True)[1::2]
            ids = graph_tables.read_edge_tables(given, [])[0].node_names
            return ids, read_annotations(given, ids, unit)

        given = open_input(path, options)
        return *given.gather(read), given.notes

    return advised(checked, options)


def _read(
    given: Input, parser: str, embedder: str, labelled: bool
) -> tuple[Callable[[], GraphDataset], list[str], graph_tables.GraphTable | None, dict[str, Any]]:
    """A function that builds the graphs, their ids, the table of their features, and the labels."""

    def labels() -> dict[str, Any]:
        if options.targets or options.multilabel:
            return read_targets(given, ids, own)
        return read_annotations(given, ids, own=own, truth=truth) if labelled else {}

    options, own, truth = given.options, None, {}
    if given.kind == "table":
        kind, ids, contents, own = read_single_table(given)
        build = partial(molecule_graphs, contents, own)
        if kind == "text":
            build = partial(sentence_graphs, "files", contents, parser, embedder)
    elif given.kind == "conllu":
        ids, words, heads = read_conllu(given.main)
        given.used.append(given.main)
        build = partial(parsed_graphs, words, heads, embedder)
    elif given.kind == "graphs":
        rows = graph_tables.read_graph_table(given, None)
        assert rows is not None
        ids, own = rows.ids, rows.labels
        return partial(graph_tables.one_node_graphs, rows), ids, None, labels()
    else:
        if given.kind == "tu":
            data = load_tu(None, given.path, options.directed, edge_features=True)
            given.lost.update(data.source.get("without_nodes", ()))
        else:
            data = graph_tables.from_edge_tables(given)
        ids, build = data.graph_ids, partial(replace, data)
        truth = {g: data.class_names[y] for g, y in enumerate(data.y.tolist()) if y != UNKNOWN}
    whole = graph_tables.read_graph_table(given, ids)
    own = whole.labels if own is None and whole else own
    return build, ids, whole, labels()
