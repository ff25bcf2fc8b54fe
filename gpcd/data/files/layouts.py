"""The layouts of a table of votes: a label column, a column an annotator, or a column a class."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.cells import class_sets
from gpcd.data.files.columns import choose_one
from gpcd.data.files.exports import LABEL_STUDIO, VERDICTS, valid_rows
from gpcd.data.files.leaks import named_like_id
from gpcd.data.files.missing import without_missing
from gpcd.data.files.names import plain_name
from gpcd.data.files.node_features import numbers_rows
from gpcd.data.files.options import column_name, override
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import some
from gpcd.errors import UserError
from gpcd.system.spelling import spelling_key

VOTE_COLUMNS = ("label", "candidates", "annotator", "rank")
EXTRAS = ("truth", "split", "group")
REMARKS = ("comment", "comments", "note", "notes", "remark", "remarks", "_name")
_IF_TASKS = "If they answer different questions, choose one with dataset.columns.label=NAME."
_MARKS = {"false": "0", "true": "1", "x": "1"}
_TRUTH = re.compile(r"(^|[._-])(gold|truth|true|ground_?truth|correct|actual)($|[._-])")
_AGREEING = 0.35  # a correlation
_COUNT = re.compile("[0-9]{1,3}")


class Answer(NamedTuple):
    """The classes that one annotator named in one row. An unsigned answer has no annotator."""

    row: int
    annotator: str
    classes: tuple[str, ...]


def unexplained(table: Table, key: str) -> list[str]:
    """The columns that may hold votes, since nothing else is known of them."""
    known = {key, "annotator", "rank", *EXTRAS, *REMARKS, *VERDICTS}
    known |= {"smiles", "text", "description", table.options.columns.get("description", "")}
    known |= {*LABEL_STUDIO} if "annotation_id" in table else set()
    columns = [name for name in table.columns if name not in known and not _is_id(table, name)]
    answers = [name for name in columns if name.startswith("answer.")]
    return answers if answers and "annotator" in table else columns


def _is_id(table: Table, name: str) -> bool:
    cells = table.columns[name][:1000]
    distinct = named_like_id(table.title(name)) and len(set(cells)) > max(10, 0.9 * len(cells))
    return distinct or numbers_rows(table, name)


def read_answers(table: Table, key: str, classes: Collection[str]) -> Iterator[Answer]:
    """The answers in a table. `classes` are those that the user listed, or gave as true labels."""
    table, valid = valid_rows(table)
    columns = [name for name in ("label", "candidates") if name in table]
    if "annotation_id" in table and columns and not table.options.columns.keys() & {*columns}:
        # Label Studio puts a task's own fields beside the answers.
        others = [
            n for n in unexplained(table, key) if n not in columns and _variety(table, n) < 0.5
        ]
        if others:
            _choose(
                table,
                [*others, *columns],
                f"{table.title(columns[0])!r} may be a field of the task, and not the answer.",
            )
    if len(columns) == 2:
        raise UserError(
            f"{table.file} has both a label and a candidates column. If label holds the true "
            "classes, add dataset.columns.truth=label; if not, dataset.columns.label=label."
        )
    if not columns and (named := table.options.columns.get("label")):
        _choose(table, unexplained(table, key), f"it has no column {named!r}.")
    guessed, columns = not columns, columns or unexplained(table, key)
    if not columns:
        raise UserError(
            f"{table.file} needs a label column, a candidates column, or a column for each "
            f"annotator. It has {some(list(table.columns))}."
        )
    table = without_missing(table, *columns)
    table = without_missing(table, "annotator", kept=())
    signed = table.coded("annotator", blanks=True).at if "annotator" in table else lambda _: ""
    table.note_unused(*columns, key, "annotator", "rank", *EXTRAS, "_name")
    if len(columns) > 1 and (counts := _class_matrix(table, columns, classes)) is not None:
        table.serves("class", *columns)
        names = [plain_name(re.sub(r"^Answer\.|\.on$", "", table.title(c))) for c in columns]
        for row in np.flatnonzero(valid & counts.any(1)).tolist():
            yield Answer(row, signed(row), tuple(np.repeat(names, counts[row]).tolist()))
        return
    coded = [table.coded(column, blanks=True) for column in columns]
    sets = class_sets(table, {cell for column in coded for cell in column.values}, classes)
    if guessed:
        _check_guess(table, columns, sets)
    for column, (codes, cells) in zip(columns, coded, strict=True):
        title = plain_name(table.title(column))
        for row in np.flatnonzero(valid & (codes >= 0)).tolist():
            yield Answer(row, title if len(columns) > 1 else signed(row), sets[cells[codes[row]]])


def _variety(table: Table, name: str) -> float:
    filled = [cell for cell in table.columns[name][:1000] if cell]
    return len(set(filled)) / len(filled) if len(set(filled)) > 1 else 2


def _choose(table: Table, columns: Sequence[str], reason: str) -> NoReturn:
    """Stop, and offer the columns for the label: first those with few values, but two or more."""
    columns = sorted([*columns, *["truth"] * ("truth" in table)], key=partial(_variety, table))
    titles = list(dict.fromkeys(table.titles.values()))
    names = [column_name(table.title(column)) for column in columns]
    raise UserError(
        f"{table.file}: {reason} Its columns are {some(titles, 30)}. " + choose_one("label", names)
    )


def _check_guess(table: Table, columns: list[str], sets: Mapping[str, Sequence[str]]) -> None:
    """Columns that are taken for votes must look like votes: few values, and shared ones."""
    if len(columns) == 1:
        if len({name for names in sets.values() for name in names}) > max(10, len(table) / 2):
            _choose(table, columns, f"{columns[0]!r} looks like ids or measurements, not labels.")
        signers = set(table.columns.get("annotator", ()))
        if any(name in sets and not name.isdigit() for name in signers):
            _choose(table, columns, f"its column {table.title('annotator')!r} holds classes too.")
        table.note(f"{table.title(columns[0])!r} is read as the label.")
        table.serves("label", *columns)
        return
    if "annotator" in table:
        _choose(table, columns, "it needs a label column beside its annotator column.")

    if table.options.layout != "annotators" and (gold := [*filter(_TRUTH.search, columns)]):
        raise UserError(
            f"{table.file}: {table.title(gold[0])!r} may hold the true classes. If it does, add "
            f"{override('columns.truth', gold[0])}. If it is an annotator like the other columns, "
            "add dataset.layout=annotators."
        )
    values: dict[str, Counter[str]] = {}
    for name in columns:
        codes, cells = table.coded(name, blanks=True)
        named = (one for code in codes[codes >= 0].tolist() for one in sets[cells[code]])
        values[name] = Counter(map(cache(spelling_key), named))
    users, strays = Counter(value for counts in values.values() for value in counts), []
    for name, counts in values.items():
        shared = sum(count for value, count in counts.items() if users[value] > 1)
        telling = len(counts) > 2 or counts.total() >= max(3 - (len(columns) > 2), len(table) / 2)
        if telling and 2 * shared < counts.total():
            strays.append(name)
    if strays and table.options.layout != "annotators":
        ignore = table.options.adding("ignore", *strays)
        reason = (
            f"it has no label column, and {some(strays)} look(s) like no annotator, with values "
            "that the other columns lack. If all are annotators, add dataset.layout=annotators."
        )
        agreeing = sum(bool(values[name]) for name in columns) - len(strays)
        others = f" If only the others are, add {ignore}." * (agreeing > 1)
        _choose(table, columns, reason + others + _as_targets(table, columns))
    table.serves("annotator's votes", *columns)
    table.note(f"each of these columns is read as an annotator: {some(columns, 12)}. {_IF_TASKS}")


def _class_matrix(
    table: Table, columns: list[str], classes: Collection[str]
) -> NDArray[Any] | None:
    """Votes `[rows, columns]`, if the columns are classes. Classes compete; annotators agree."""
    layout, counts = table.options.layout, np.zeros((len(table), len(columns)), np.int64)
    if layout == "annotators":
        return None
    cells_seen = set[str]()
    for index, name in enumerate(columns):
        codes, cells = table.coded(name, blanks=True)
        cells = [_count(cell) for cell in cells]
        if strays := [cell for cell in cells if not _COUNT.fullmatch(cell)]:
            if layout == "classes":
                _choose(table, columns, f"{name!r} holds {strays[0]!r}, which counts no votes.")
            return None
        counts[:, index] = np.array([*map(int, cells), 0])[codes]
        cells_seen |= {*cells, *[""] * bool((codes < 0).any())}
    named = {column_name(name) for name in classes if not name.isdigit()} & set(columns)
    totals, rivals = counts.sum(1), counts.sum(1).var() < counts.var(0).sum()
    if layout == "classes":
        return counts
    signed, binary = "annotator" in table, cells_seen <= {"0", "1"}
    if named or cells_seen <= {"", "1"} or (signed and all(c.endswith(".on") for c in columns)):
        return None if signed and counts.max(initial=0) > 1 else counts
    if cells_seen & set(classes) or len(table) < 2 or (signed and counts.max() > 1):
        return None
    if (binary and totals.all() and rivals) or (len(table) >= 10 and totals.var() == 0 and rivals):
        table.note(f"each of these columns is read as a class: {some(columns, 12)}. {_IF_TASKS}")
        return counts
    if signed and totals.all():
        return counts
    unclear = binary and totals.all() != rivals and len(table) >= 3 + 17 * rivals
    if unclear or signed or (len(table) >= 20 and _agreement(table, columns, counts) < _AGREEING):
        reason = (
            "its columns of numbers can be read in several ways. If each is a class, add "
            "dataset.layout=classes. If each is an annotator, add dataset.layout=annotators."
        )
        _choose(table, columns, reason + _as_targets(table, columns))
    return None


def _agreement(table: Table, columns: list[str], counts: NDArray[Any]) -> float:
    """The mean correlation of the columns that are mostly filled, or 1 if nothing shows it.

    That of votes for rival classes is negative, and that of separate questions is low.
    """
    import pandas as pd

    filled = np.stack([table.columns[name][:2000] != "" for name in columns[:50]], 1)
    frame = pd.DataFrame(counts[:2000, :50]).where(filled).loc[:, filled.mean(0) > 0.5]
    found = frame.corr().to_numpy()[np.triu_indices(frame.shape[1], 1)]
    found = found[~np.isnan(found)]
    if not len(found):
        return 1.0
    # Weak annotators also agree little, so only many rows can show that a correlation is low.
    return float(found.mean()) + (0 if found.mean() < -0.15 else 3 / len(frame) ** 0.5)


def _as_targets(table: Table, columns: Sequence[str]) -> str:
    few = [name for name in columns if _variety(table, name) < 0.5]
    names = "all" if few == list(columns) else few
    return f" If they are separate questions, add {override('targets', names)}." * (len(few) > 1)


def _count(cell: str) -> str:
    """A tick, a truth value or a whole number in any form, as digits. Other cells stay."""
    with suppress(ValueError):
        return f"{float(cell):g}"
    return _MARKS.get(cell.casefold(), cell)
