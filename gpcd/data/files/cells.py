"""The classes that a cell names."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from gpcd.data.files.names import plain_name
from gpcd.data.files.rows import as_text
from gpcd.data.files.tables import Table
from gpcd.errors import UserError

_MOST_VOTES = 10_000  # for one class, in one cell


def class_sets(
    table: Table, cells: Collection[str], classes: Collection[str]
) -> dict[str, tuple[str, ...]]:
    """For `a|b`, a class on each line, doccano's `a#b`, and lists or counts in JSON or Python."""
    lists = {cell: found for cell in cells if (found := listed(cell)) is not None}
    lists = {cell: found for cell, found in lists.items() if cell not in classes}
    lists = _by_position(table, lists) if len(lists) == len(cells) else lists
    sets = {c: lists.get(c, [c] if c in classes else re.split(r"[|\r\n]", c)) for c in cells}
    hashed = {n: n.split("#") for names in sets.values() for n in names if n not in classes}
    hashed = {name: parts for name, parts in hashed.items() if len(parts) > 1 and all(parts)}
    uses = Counter([*classes, *(p for names in sets.values() for n in names for p in n.split("#"))])
    # One set whose parts are all in use elsewhere shows that # separates classes in this file.
    shown = (table.delimiter and "comments" in table) or any(
        all(uses[p] > 1 for p in ps) for ps in hashed.values()
    )
    hashed = hashed if shown else {}
    if hashed:
        table.note(f"cells such as {min(hashed)!r} are read as several classes.")
    return {
        cell: tuple(
            sorted(filter(None, (plain_name(p) for n in names for p in hashed.get(n, [n]))))
        )
        for cell, names in sets.items()
    }


def listed(cell: str) -> list[str] | None:
    """The names in a list, or in a mapping to counts, each as often as it is counted."""
    value = _literal(cell)
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], dict):
        value = value[0]
    if isinstance(value, dict):
        if (value := chosen(value)) is None:
            return None
        if isinstance(value, dict):
            counts = value.values()
            if not all(isinstance(n, int) and 0 <= n <= _MOST_VOTES for n in counts):
                return None
            value = [name for name, count in value.items() for _ in range(count)]
    plain = isinstance(value, list | set | tuple)
    plain = plain and all(one is None or isinstance(one, str | int | float) for one in value)
    return list(map(as_text, value)) if plain else None


def chosen(value: dict[str, Any]) -> Any:
    """The answer in one of Label Studio's values. Any other mapping stays as it is."""
    if isinstance(paths := value.get("taxonomy"), list):
        return [" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths]
    for key in ("choices", "rating", "number"):
        if key in value:
            return value[key] if isinstance(value[key], list) else [value[key]]
    return value


def _literal(cell: str) -> Any:
    if cell[:1] + cell[-1:] in ("[]", "{}", "()") and len(cell) < 10_000:
        cell = (
            re.sub(r"(?<=[\d.]) +(?=\d)", ",", cell) if re.fullmatch(r"\[[\d. ]+\]", cell) else cell
        )
        words = {"true": "True", "false": "False", "null": "None"}
        cell = re.sub(r"\b(true|false|null)(?=\s*[,\]}])", lambda word: words[word[0]], cell)
        faults = ValueError, SyntaxError, TypeError, RecursionError, MemoryError
        with suppress(*faults), warnings.catch_warnings(action="ignore"):  # of stray backslashes
            return ast.literal_eval(cell)
    return None


def _by_position(table: Table, lists: dict[str, list[str]]) -> dict[str, list[str]]:
    """Lists of numbers that all have one length may have an entry for each class."""
    options, rows = table.options, list(lists.values())
    numbers = all(re.fullmatch(r"\d{1,4}", entry) for row in rows for entry in row)
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2 or not numbers:
        return lists
    one_hot = all(sum(map(int, row)) == 1 for row in rows)
    if options.layout == "annotators" or not (one_hot or options.layout == "classes"):
        if options.layout == "auto" and any(len(set(row)) < len(row) for row in rows):
            raise UserError(
                f"{table.file}: lists such as {next(iter(lists))} can be read in two ways. If each "
                "entry counts the votes for one class, add dataset.layout=classes. If each entry "
                "is a vote, add dataset.layout=annotators."
            )
        return lists
    names = options.classes or list(map(str, range(len(rows[0]))))
    if len(names) != len(rows[0]):
        raise UserError(
            f"{table.file} has lists of {len(rows[0])} counts, for {len(names)} classes."
        )
    table.note(f"lists such as {next(iter(lists))} are read as an entry for each class.")
    return {
        cell: [name for name, count in zip(names, row, strict=True) for _ in range(int(count))]
        for cell, row in lists.items()
    }
