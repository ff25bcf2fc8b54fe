"""Which column of a header plays which role."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from gpcd.data.files.options import Options, column_name, override

# Another name counts only where the role's own name is absent.
_OTHER_NAMES = {
    "graph": ("graph_id", "graphid", "input.graph", "input.graph_id", "id", "input.id", "_unit_id"),
    "node": ("node_id", "nodeid", "input.node", "id", "input.id"),
    "source": ("src", "from", "src_id", "source_id"),
    "target": ("dst", "to", "dst_id", "target_id"),
    "label": ("labels", "class"),
    "candidates": ("candidate",),
    "annotator": (
        "annotator_id",
        "rater",
        "worker",
        "worker_id",
        "workerid",
        "rater_id",
        "_worker_id",
    ),
    "text": ("sentence",),
    "group": ("group_id",),
}
# These count only for a role that the table needs, and only if just one column fits.
_LIKELY_NAMES = {
    "graph": r"(task|item)(_?id)?",
    "node": r"(task|item)(_?id)?",
    "smiles": r".*smiles.*",
    "text": r"input\.(text|sentence)",
}


class Wanted:
    """The roles that a table needs, and those that it may have. `"a|b"` is met by either."""

    def __init__(self, needed: Sequence[str], optional: Sequence[str], options: Options) -> None:
        self.choices, self.options = [name.split("|") for name in needed], options
        self.known = [*(role for choice in self.choices for role in choice), *optional]

    def roles(self, names: Sequence[str], *, guess: bool = True) -> dict[str, str]:
        """The column of each role that the header fills."""
        named = {r: n for r, n in self.options.columns.items() if r in self.known and n in names}
        roles, free = dict(named), set(names) - {*self.options.ignore, *named.values()}
        # A named column also settles which of two rival roles is meant.
        rivals = [
            pair for pair in (("label", "candidates"), ("smiles", "text")) if named.keys() & pair
        ]
        for role in self.known:
            if role not in named and not any(role in pair for pair in rivals):
                found = [name for name in (role, *_OTHER_NAMES.get(role, ())) if name in free]
                if found:
                    free.remove(roles.setdefault(role, found[0]))
        for choice in self.lacking(roles) if guess else ():
            fits = [
                (r, n) for r in choice for n in free if re.fullmatch(_LIKELY_NAMES.get(r, "$^"), n)
            ]
            roles.update(fits if len(fits) == 1 and fits[0][1] else ())
        return roles

    def lacking(self, roles: dict[str, str]) -> list[list[str]]:
        return [choice for choice in self.choices if not roles.keys() & choice]

    def score(self, row: Sequence[str]) -> int:
        """How much a row looks like the header. 0 says that it is not."""
        names = names_of(row)
        if self.lacking(roles := self.roles(names)):
            return 0
        if not self.choices:  # then any row will do, if it is no title
            return 2 * len(roles) + (sum(map(bool, row)) > 1)
        return len(roles) + len(self.roles(names, guess=False))

    def advice(self, header: Sequence[str]) -> str:
        """How to supply the roles that a header lacks."""
        names = names_of(header)
        roles, ignore = self.roles(names), self.options.ignore
        free = [name for name in names if name not in roles.values()]
        lines = []
        for choice in self.lacking(roles):
            if lost := [role for role in choice if role in ignore and role in names]:
                lines.append(f"It needs its column {lost[0]}. Take that out of dataset.ignore.")
            elif free:
                lines += [choose_one(role, _likeliest_first(role, free)[:8]) for role in choice]
        return "".join(f"\n{line}" for line in lines)


def names_of(header: Sequence[str]) -> list[str]:
    return [column_name(cell) or f"unnamed:_{position}" for position, cell in enumerate(header)]


def choose_one(role: str, names: Sequence[str]) -> str:
    overrides = "".join(f"\n  {override(f'columns.{role}', name)}" for name in names[:40])
    return f"To name the {role} column, add one of:{overrides}"


def _likeliest_first(role: str, names: list[str]) -> list[str]:
    def likeness(name: str) -> float:
        ratio = SequenceMatcher(None, role, name[:40]).ratio()
        return (role in name) + (ratio if ratio > 0.6 else 0)

    return sorted(names[:200], key=likeness, reverse=True)
