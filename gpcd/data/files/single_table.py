"""One table of molecules or sentences."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpcd.data.files.inputs import Input, has_votes
from gpcd.data.files.tables import Table
from gpcd.data.molecules.batches import for_all
from gpcd.data.molecules.parsing import identities, inspect_smiles
from gpcd.data.reading.categories import natural_order
from gpcd.errors import UserError


class SingleTable(NamedTuple):
    """`contents` has each graph's SMILES or text, and `labels` the table's other columns."""

    kind: str
    ids: list[str]
    contents: list[str]
    labels: Table


def read_single_table(
    given: Input, content: str = "smiles|text", *, merge: bool = True
) -> SingleTable:
    """Without an id column, graphs are numbered from 1. With one, a graph may have several rows.

    To `merge` without ids, the rows of one molecule or text are one graph, with the first's number.
    """
    table = given.single_table(content)
    if len(table) == 0:
        raise UserError(f"{table.file} has no rows below its header.")
    kind, *others = [name for name in content.split("|") if name in table]
    if others:
        raise UserError(
            f"{table.file} has both a smiles and a text column. For molecules, add "
            "dataset.columns.smiles=smiles. For sentences, add dataset.columns.text=text."
        )
    same = _identities(table, kind)
    if merge and "graph" not in table.titles:
        table = _merged(given, table, same)
    coded = table.coded("graph")
    ids = natural_order(coded.values)
    _, first, graph = np.unique(coded.within(ids), return_index=True, return_inverse=True)
    table.reject(
        same != same[first[graph]],
        lambda row: (
            f"graph {coded.at(row)!r} has another {kind} in row {table.numbers[first[graph[row]]]}."
        ),
        "Give each its own id.",
    )
    if merge and kind == "smiles" and (copies := len(ids) - len(np.unique(same))):
        table.note(
            f"{copies:,} molecule(s) repeat another, but stay apart: they have their own ids, "
            "true labels or splits."
        )
    contents = table.columns[kind][first].tolist()
    given.contents.update(zip(contents, ids, strict=True))
    return SingleTable(kind, ids, contents, table.without([kind]))


def _identities(table: Table, kind: str) -> Any:
    """A number for each row, the same for equal texts and for all spellings of one molecule."""
    if kind == "text":
        return table.coded(kind).codes
    smiles = table.columns[kind].tolist()
    hashes = for_all(identities, smiles, "Checking molecules")["hash"]
    table.reject(
        hashes == 0, lambda row: inspect_smiles(smiles[row])[1], "Correct it, or delete the row."
    )
    return hashes


def _merged(given: Input, table: Table, same: Any) -> Table:
    """Rows stay apart if other files refer to their numbers, or if their truth or split differs."""
    others = ("graphs", "truth", "splits", *["labels"] * (not has_votes(table)))
    if any(map(given.find, others)):
        return table
    extras = [table.coded(name, blanks=True).codes for name in ("truth", "split") if name in table]
    keys = np.stack([same, *extras], 1)
    _, first, graph = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if repeats := len(table) - len(first):
        table.note(f"{repeats:,} row(s) repeat an earlier row's content, and add to its votes.")
    ids = table.columns["graph"][first[graph.ravel()]]
    given.merged.update(zip(table.columns["graph"].tolist(), ids.tolist(), strict=True))
    return replace(table, columns=table.columns | {"graph": ids})
