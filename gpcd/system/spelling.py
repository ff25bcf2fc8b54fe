"""Names of classes, annotators and categories, as people type them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

_NUMBER = re.compile(r"[+-]?[0-9]{1,12}(\.[0-9]{1,12})?")
_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # from full-width forms
_MISSING = re.compile(
    r"n ?/ ?a|n\.a\.?|na|nan|<na>|null|none|nil|\\n|\.|\?+|[-–—]+|\((blank|null|none)\)"
    r"|#(n/a|ref!|value!|name\?|div/0!|null!|num!)",
    re.IGNORECASE,
)
_ALSO_A_NAME = re.compile(r"NA|Na|(?i:none|nil)|-+")  # North America, sodium, a grade of severity


class Spellings(NamedTuple):
    """What `merge_spellings` finds.

    Attributes:
        names: For each name, the spelling that stands for it.
        doubtful: Groups such as `a` and `A`, which may be one name or two. They stay apart.
    """

    names: dict[str, str]
    doubtful: list[list[str]]


def spelling_key(name: str) -> str:
    """Equal for names that differ only in case, width, spacing, a final stop or a number's form."""
    name = name.translate(_NARROW)
    return str(float(name)) if _NUMBER.fullmatch(name) else _form(name).casefold()


def merge_spellings(counts: Mapping[str, int], *, people: bool = False) -> Spellings:
    """Give all spellings of a name the commonest of them.

    Case may be all that tells two short names apart: `a` and `A`, or `Co` and `CO`. So one letter
    is doubtful. Two letters are too, unless they name `people` or longer names vary in case. So
    are numbers such as `07` and `7`.
    """
    alike = {key: group for key, group in _grouped(counts, spelling_key).items() if len(group) > 1}
    differing = {key for key, group in alike.items() if len(set(map(_form, group))) > 1}
    careless = people or any(len(key) > 2 and not _NUMBER.fullmatch(key) for key in differing)
    names, doubtful = {name: name for name in counts}, []
    for key, group in alike.items():
        parts = [group]
        if key in differing and (len(key) < 3 - careless or _NUMBER.fullmatch(group[0])):
            parts = list(_grouped(group, _form).values())
            doubtful.append(sorted(part[0] for part in parts))
        for part in parts:
            best = max(part, key=lambda n: (not n.endswith(".0"), counts[n], -len(n), n))
            names |= dict.fromkeys(part, best)
    return Spellings(names, doubtful)


def matcher(known: Iterable[str]) -> Callable[[str], str | None]:
    """A function that finds a name among the `known`: itself, or else its one other spelling."""
    exact = set(known)
    forms, keys = _grouped(exact, _form), _grouped(exact, spelling_key)

    def find(name: str) -> str | None:
        if name in exact:
            return name
        found = forms.get(_form(name)) or keys.get(spelling_key(name), [])
        return found[0] if len(found) == 1 else None

    return find


def looks_missing(name: str) -> bool:
    """Whether it is one of the usual ways to write that there is no value."""
    return bool(_MISSING.fullmatch(name))


def missing_marks(names: Iterable[str]) -> tuple[set[str], set[str]]:
    """Which of a column's `names` surely mean no value, and which may also be real names.

    A mark is doubtful where it is written like the other names: `none` beside `mild`, or `NA`
    beside `EU`. Beside `+`, a `-` is a name.
    """
    distinct = set(names) - {""}
    marks = set(filter(looks_missing, distinct))
    others = distinct - marks
    if any(set(name) == {"+"} for name in others):
        marks = {mark for mark in marks if set(mark) != {"-"}}

    def fits(mark: str) -> bool:
        alike = sum(_style(n) == _style(mark) and (mark != "NA" or len(n) < 6) for n in others)
        return len(others) < 2 or 2 * alike >= len(others)

    doubtful = {mark for mark in marks if _ALSO_A_NAME.fullmatch(mark) and fits(mark)}
    return marks - doubtful, doubtful


def _form(name: str) -> str:
    """The name without what never tells two names apart."""
    if _NUMBER.fullmatch(name := name.translate(_NARROW)):
        return re.sub(r"^\+|\.0+$", "", name)
    plain = " ".join(unicodedata.normalize("NFC", name).split())
    return re.sub(r"(?<!\d) | (?!\d)|(?<=[^\W\d])[-_](?=[^\W\d])|(?<=\w)\.$", "", plain)


def _style(name: str) -> str:
    if name.isupper() and len(name) > 1:
        return "upper"
    if name[0].isupper():
        return "title"
    return "lower" if name.islower() else "other" if any(map(str.isalnum, name)) else "signs"


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups
