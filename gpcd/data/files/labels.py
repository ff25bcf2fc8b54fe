"""Which of an input's tables give its labels."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from gpcd.data.files.annotations import LabelReader
from gpcd.data.files.columns import choose_one
from gpcd.data.files.exports import numbered_by_tool
from gpcd.data.files.inputs import Input, has_votes
from gpcd.data.files.layouts import EXTRAS, VOTE_COLUMNS, unexplained
from gpcd.data.files.leaks import named_like_id, refuse_leaks
from gpcd.data.files.names import TEXT
from gpcd.data.files.options import column_name
from gpcd.data.files.tables import Table
from gpcd.errors import UserError


def votes_table(given: Input, key: str, own: Table | None) -> Table | None:
    """`own` holds the other columns of a table that is mainly about the items themselves.

    Its labels come before `labels.csv` if it is a single table of molecules or texts.
    """
    first = own is not None and given.kind == "table" and has_votes(own)
    votes = own if first else given.beside("labels", [key], *VOTE_COLUMNS, *EXTRAS)
    return own if votes is None and own is not None and unexplained(own, key) else votes


def read_annotations(
    given: Input,
    ids: list[str],
    key: str = "graph",
    own: Table | None = None,
    truth: Mapping[int, str] | None = None,
    focus: Callable[[Table], Table] | None = None,
) -> dict[str, Any]:
    """What `LabelReader.tensors` gives for the tables of labels, truth, splits and reviews.

    Args:
        key: The column of ids: `graph` or `node`.
        own: As for `votes_table`.
        truth: True labels that the format itself has, by the item's position.
        focus: Where there are several targets, gives a table with one target's `label`.
    """
    annotations = LabelReader(ids, key, given.options, truth=dict(truth or {}), order=given.order)
    own, needed = given.node_labels if own is None else own, [key, *["label|truth"] * (not focus)]

    def focused(table: Table) -> Table:
        table = _joined(given, table, key)
        return replace(focus(table), options=given.options) if focus else table

    if (table := given.beside("truth", needed, "split", "group")) is not None:
        column = "truth" if "truth" in (table := focused(table)) else "label"
        annotations.add_truth(table, column)
        annotations.add_extras(table.without(["truth"]))
        table.note_unused(key, column, "split", "group", "annotator")
        table.serves("truth", column)
    if (votes := votes_table(given, key, own)) is not None:
        annotations.add_votes(focused(votes))
    if own is not None and votes is not own:
        annotations.add_extras(own)
        own.note_unused(key, *EXTRAS)
    if (table := given.beside("splits", [key, "split|group"])) is not None:
        annotations.add_extras(table := table.without(["truth"]))
        table.note_unused(key, "split", "group")
    for table in given.extras:
        annotations.add_extras(table)
    if (table := given.beside("reviewed", [key], "label", "annotator")) is not None:
        annotations.add_reviews(focused(table))
        table.serves("review", *table.having("label").columns)
    answers_alone = given.kind == "votes" and votes is None
    if not (
        annotations.votes or answers_alone or (annotations.votes is None and annotations.truth)
    ):
        _refuse_unlabelled(given, key, own)
    given.check_options()
    labels = annotations.tensors(given.path)
    for features, items in given.features:
        refuse_leaks(features, items, labels)
    return labels


def _joined(given: Input, table: Table, key: str) -> Table:
    """A labelling tool's own numbers are no ids of the user's, so its rows go by their content."""
    if table.file == given.main or not numbered_by_tool(table, key) or given.kind == "votes":
        return table
    if (
        kind := next((kind for kind in ("smiles", "text") if kind in table), None)
    ) and given.contents:
        ids = [given.contents.get(cell, "") for cell in table.columns[kind].tolist()]
        reason = f"no item has this {kind}."
        table.reject(np.array(ids) == "", lambda _: reason, "Correct it.", whole=False)
        return replace(table, columns=table.without([kind]).columns | {key: np.array(ids, TEXT)})
    names = [name for name in table.columns if named_like_id(table.title(name))]
    names = [column_name(table.title(name)) for name in names if name != "annotation_id"]
    raise UserError(
        f"{table.file}: its `id` is the labelling tool's own number, which may not be the id of "
        f"your {key}. Export your ids in a field `{key}`. {choose_one(key, names)}"
    )


def _refuse_unlabelled(given: Input, key: str, own: Table | None) -> NoReturn:
    columns = [
        name
        for table, _ in given.features[-1:]
        for name, cells in table.columns.items()
        if own is not None or key == "node"
        if 1 < len(set(cells[:1000])) <= min(len(cells), 1000) / 2
    ]
    if given.kind == "votes":
        raise UserError(f"There are no votes in {given.path}.")
    raise UserError(
        f"There are no labels for {given.path}. Add "
        + ("a candidates column, with a|b in a cell, or " if own is not None else "")
        + f"a labels.csv with the columns {key},label and a row for each vote."
        + f" {choose_one('label', columns[::-1][:8])}" * bool(columns)
    )
