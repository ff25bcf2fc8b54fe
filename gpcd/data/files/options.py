"""How a user asks for tables to be read, and the overrides that our messages advise."""

import json
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal, Self

from gpcd.data.files.names import INVISIBLE, plain_name
from gpcd.errors import UserError

Decimal = Literal["auto", "point", "comma"]
Repeats = Literal["merge", "sum"]
Invalid = Literal["error", "skip"]
Layout = Literal["auto", "annotators", "classes"]
RepeatedVotes = Literal["all", "last"]
Salts = Literal["keep", "strip"]

ROLES = (
    *("graph", "node", "source", "target", "weight", "smiles", "text"),
    *("label", "candidates", "annotator", "rank", "truth", "split", "group", "description"),
)


@dataclass(frozen=True)
class Options:
    """`load_files` describes each. Columns are named as `column_name` gives them.

    Attributes:
        marks: For prediction: the separator and the decimal mark of each column in training.
        blanks: Likewise the share of blanks in each column of categories.
        plain_atoms: For a stored model whose molecules had few features of atoms, and no others.
    """

    directed: bool = False
    repeated_edges: Repeats = "merge"
    decimal: Decimal = "auto"
    categorical: Sequence[str] = ()
    ignore: Sequence[str] = ()
    use: Sequence[str] = ()
    classes: Sequence[str] | None = None
    columns: Mapping[str, Any] = field(default_factory=dict)
    edge_features: Sequence[str] = ()
    missing: Sequence[str] = ()
    layout: Layout = "auto"
    invalid: Invalid = "error"
    salts: Salts = "keep"
    ordinal: bool = False
    targets: Sequence[str] | Literal["all"] = ()
    multilabel: bool = False
    repeated_votes: RepeatedVotes = "all"
    plain_atoms: bool = False
    marks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    blanks: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key in (
            "categorical",
            "ignore",
            "use",
            "edge_features",
            "missing",
            *["targets"] * (self.targets != "all"),
        ):
            given = getattr(self, key) or ()
            names = map(str, [given] if isinstance(given, str) else given)
            vars(self)[key] = list(names if key == "missing" else map(column_name, names))
        vars(self)["classes"] = self.classes and [plain_name(str(name)) for name in self.classes]
        named = {role: name for role, name in (self.columns or {}).items() if name is not None}
        if unknown := [role for role in named if role not in ROLES]:
            raise UserError(f"dataset.columns has no role {unknown[0]}. Known: {', '.join(ROLES)}.")
        vars(self)["columns"] = {role: column_name(str(name)) for role, name in named.items()}

    @property
    def chosen(self) -> set[str]:
        """The columns that the user has named as features."""
        return {*self.use, *self.categorical}

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From a `dataset` group or a loader's arguments; other keys are passed over."""
        return cls(**{f.name: settings[f.name] for f in fields(cls) if f.name in settings})

    def adding(self, key: str, *names: str) -> str:
        """The override that adds to one of the lists."""
        return override(key, [*getattr(self, key), *names])


@lru_cache(2**16)
def column_name(header: str) -> str:
    name = unicodedata.normalize("NFC", header).strip(INVISIBLE + "#")
    return re.sub(r"\s+", "_", name.casefold().strip())


def override(key: str, value: str | Sequence[str]) -> str:
    """`dataset.key=value`, quoted for the command line and for a shell, ready to paste."""

    def quoted(text: str) -> str:
        is_word = re.fullmatch(r"[A-Za-z_]([\w.+/-]*\w)?", text, re.ASCII)
        if is_word and text.lower() not in ("null", "true", "false", "nan", "inf"):
            return text
        return json.dumps(text, ensure_ascii=False)

    text = quoted(value) if isinstance(value, str) else f"[{','.join(map(quoted, value))}]"
    return shlex.quote(f"dataset.{key}={text}")
