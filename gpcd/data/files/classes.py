"""From the labels in a user's tables to a list of classes."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from gpcd.data.files.missing import is_missing
from gpcd.data.files.names import plain_name
from gpcd.data.files.options import Options, override
from gpcd.data.files.rows import as_text
from gpcd.data.files.tables import Table
from gpcd.data.reading.categories import natural_order, some
from gpcd.errors import UserError
from gpcd.system.spelling import (
    looks_missing,
    matcher,
    merge_spellings,
    missing_marks,
    spelling_key,
)

# The table and row in which each label first occurs.
FirstUse = Mapping[str, tuple[Table, int]]
_NO_LABEL = re.compile(
    r"unknown|unk|un(label+ed|annotated|defined)|abstain(ed)?|missing|no[ _-]?label|skip(ped)?",
    re.I,
)
_STRUCTURE = re.compile(
    r"""^[\[{]['"\[{]|^\{|^\[[\d.,\s-]+,[\d.,\s-]+,|^\[\s*\d*\.\d|['"]\s*[:,]\s*['"\d\[{]|[\r\n]"""
)
_COUNTED = re.compile(r"(.*?[^\W\d])\s*[:=(]\s*\d+([.,]\d+)?\s?%?\)?([,; ].*)?")
_SHARE = re.compile(r"0?[.,]\d+|[01]([.,]0+)?|\d+([.,]\d+)?\s?%")


def find_classes(
    counts: Mapping[str, int], first: FirstUse, listed: Sequence[str] | None
) -> tuple[list[str], dict[str, str]]:
    """The classes, and the class of each label in `counts`. One that means no value has none.

    Args:
        listed: The classes, if the user has listed them.
    """
    if listed is not None:
        return _listed([plain_name(name) for name in listed], counts, first)
    absent, doubtful = missing_marks(counts)
    absent |= {n for n, (table, _) in first.items() if is_missing(n, table.options.missing)}
    same, alike = merge_spellings({n: count for n, count in counts.items() if n not in absent})
    merged = natural_order(name for name in same if same[name] != name)
    # Which spelling is the commonest must not decide the order.
    names = natural_order(same.values(), ignore_case=bool(merged))
    listing = override("classes", names) if len(names) <= 30 else "dataset.classes=[...]"
    ordered = any(table.options.ordinal for table, _ in first.values()) and {"-1", "0", "1"} == {
        *names
    }
    for name in sorted(
        (doubtful | (set() if ordered else _maybe_none(names) & first.keys())) - absent
    ):
        missing = first[name][0].options.adding("missing", name) if name in first else ""
        fault = f"{name!r} may be a class, or mean that there is no label."
        _fail(
            first,
            name,
            f"{fault} If it means none, add {missing}. If it is a class, add {listing}.",
        )
    for group in alike:
        fault = f"{some(group)} may be one class or several. If they differ, add {listing}."
        _fail(first, group[0], f"{fault} If not, list only one of them there.")
    _refuse_odd(names, first, listing)
    _refuse_sets(same, first, listing)
    if shown := [name for name in merged if name in first]:
        pairs = ", ".join(f"{name!r} as {same[name]!r}" for name in shown[:5])
        first[shown[0]][0].note(f"{len(shown):,} spelling(s) are read as another: {pairs}.")
    return names, same


def class_finder(classes: Sequence[Any]) -> Callable[[Any], int | None]:
    """A function from a label in any spelling to its class: -1 if it means none, or None."""
    names = [as_text(name).strip() for name in classes]
    find, number = matcher(names), {name: index for index, name in enumerate(names)}
    if len(number) < len(names):
        raise UserError(f"There must be two or more classes, all different; got {list(classes)}.")

    def position(label: Any) -> int | None:
        if (found := find(text := as_text(label).strip())) is not None:
            return number[found]
        return -1 if not text or looks_missing(text) else None

    return position


def _listed(
    names: list[str], counts: Mapping[str, int], first: FirstUse
) -> tuple[list[str], dict[str, str]]:
    if len(set(names)) < len(names):
        raise UserError("dataset.classes names a class twice. List each once.")
    find = matcher(names)
    found = {name: own for name in counts if (own := find(name)) is not None}
    options = next((table.options for table, _ in first.values()), Options())
    for name in natural_order(off_list(counts, replace(options, classes=names))):
        _fail(first, name, f"{name!r} is not in dataset.classes. Correct it, or add it there.")
    return names, found


def off_list(labels: Collection[str], options: Options) -> set[str]:
    """Those of the `labels` that are neither a listed class nor a way to give none."""
    if options.classes is None:
        return set()
    find, every = matcher(options.classes), [*labels, *options.classes]
    absent = set.union(*missing_marks(every), {"-1", *filter(_NO_LABEL.fullmatch, labels)})
    return {n for n in labels if not (find(n) or n in absent or is_missing(n, options.missing))}


def _maybe_none(names: Collection[str]) -> set[str]:
    """Labels such as `unknown`; among other numbers, a lone negative one or a lone word."""
    numbers = {name for name in names if re.fullmatch(r"[-+]?\d+(\.\d+)?", name)}
    found = {name for name in names if _NO_LABEL.fullmatch(name)}
    negative, words = {n for n in numbers if float(n) < 0}, set(names) - numbers
    if len(negative) == 1 and len(set(names)) > 2 and float(min(negative)).is_integer():
        found |= negative
    if len(words) == 1 and len(numbers) > 1 and not any(map(str.isdigit, min(words))):
        found |= words
    return found


def _refuse_odd(names: Sequence[str], first: FirstUse, listing: str) -> None:
    """Stop at names that are parts of a data structure, or that carry a share or a count."""
    counted = {name: found[1] for name in names if (found := _COUNTED.fullmatch(name))}
    stems, shares = Counter(counted.values()), all(map(_SHARE.fullmatch, names))
    for name in names:
        kind = ""
        if _STRUCTURE.search(name):
            kind = "a list or a record that names no class"
        elif name in counted and (stems[counted[name]] > 1 or counted[name] in names):
            kind = "a class with a share or a count"
        elif shares and re.search(r"[.,]\d*[1-9]|%", name):
            kind = "a share or a score"
        if kind:
            remedy = "Give a cell one class, or several with | between them."
            _fail(
                first,
                name,
                f"{name[:80]!r} looks like {kind}. {remedy} If it is a class, add {listing}.",
            )


def _refuse_sets(same: Mapping[str, str], first: FirstUse, listing: str) -> None:
    """Stop at names that look like sets of classes: `a, b`, `a/b` or `a or b`."""
    listed = {
        name: {spelling_key(part.strip("[]{}()'\" ")) for part in re.split("[,;]", name)}
        for name in set(same.values())
    }
    uses, keys = Counter(p for parts in listed.values() for p in parts), {*map(spelling_key, same)}
    for name in natural_order(listed):
        words = [*filter(None, re.split(r"\s*(?:[/+&# ]|\band\b|\bor\b)\s*", name))]
        joined = len(words) > 1 and all(spelling_key(word) in keys for word in words)
        if joined or (len(listed[name]) > 1 and all(uses[part] > 1 for part in listed[name])):
            fault = f"{name!r} looks like several classes. Put | between classes."
            _fail(first, name, f"{fault} If it is one class, add {listing}.")


def _fail(first: FirstUse, name: str, fault: str) -> NoReturn:
    if name not in first:
        raise UserError(f"The class {fault}")
    table, row = first[name]
    table.fail(row, fault)
