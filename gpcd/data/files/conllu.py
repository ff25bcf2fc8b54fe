"""Dependency trees in the CoNLL-U format (https://universaldependencies.org/format.html)."""

import re
from dataclasses import dataclass, field
from typing import NoReturn

from gpcd.data.files.names import plain_name
from gpcd.data.reading.folders import File
from gpcd.data.reading.lines import read_lines
from gpcd.errors import UserError

SUFFIXES = (".conllu", ".conll")
_FIELDS = 10


@dataclass
class Tree:
    """Heads count from 0, and a root is its own. `lines` has the line of each word."""

    name: str = ""
    words: list[str] = field(default_factory=list)
    heads: list[int] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def read_conllu(file: File) -> dict[str, Tree]:
    """Each sentence by its `sent_id` or, without one, its position from 1.

    The words of the basic tree are nodes. Multiword ranges (`1-2`) and empty nodes (`1.1`) are
    not part of it.
    """
    trees, name = list[Tree](), ""
    for number, line in read_lines(file):
        if line.startswith("#"):
            if match := re.fullmatch(r"#\s*sent_id\s*=\s*(.+)", line):
                name = plain_name(match[1])
            continue
        cells = line.split("\t") if "\t" in line else line.split()
        if len(cells) != _FIELDS:
            _fail(file, number, f"it has {len(cells)} fields. A word has ten, separated by tabs.")
        word, form, head = cells[0].strip(), cells[1].strip(), cells[6].strip()
        if re.fullmatch(r"\d+[-.]\d+", word):
            continue
        if word == "1":
            trees.append(Tree(name or str(len(trees) + 1)))
            name = ""
        expected = len(trees[-1].words) + 1 if trees else 1
        if word != str(expected):
            _fail(file, number, f"the word is numbered {word!r}. It should be {expected}.")
        if not re.fullmatch("[0-9]{1,9}", head) or int(head) == expected:
            _fail(file, number, f"the head is {head!r}. Give another word's number, or 0.")
        trees[-1].words.append(form)
        trees[-1].heads.append((int(head) or expected) - 1)
        trees[-1].lines.append(number)
    if not trees:
        raise UserError(f"{file} has no sentences.")
    by_name: dict[str, Tree] = {}
    for tree in trees:
        _check_heads(file, tree)
        if (other := by_name.setdefault(tree.name, tree)) is not tree:
            fault = f"the sentence at line {other.lines[0]} has the same id, {tree.name!r}."
            _fail(file, tree.lines[0], f"{fault} Give each its own sent_id.")
    return by_name


def _check_heads(file: File, tree: Tree) -> None:
    for head, line in zip(tree.heads, tree.lines, strict=True):
        if head >= len(tree.words):
            _fail(file, line, f"the head is {head + 1}, but the last word is {len(tree.words)}.")
    ancestors = tree.heads
    for _ in range(len(ancestors).bit_length()):
        ancestors = [ancestors[ancestor] for ancestor in ancestors]
    for ancestor, line in zip(ancestors, tree.lines, strict=True):
        if tree.heads[ancestor] != ancestor:
            _fail(file, line, "its heads go round in a circle. They must lead to a root (0).")


def _fail(file: File, line: int, fault: str) -> NoReturn:
    raise UserError(f"{file}, line {line}: {fault}")
