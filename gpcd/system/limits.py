"""Limits far above real use. They turn a wrong column or file into a quick refusal."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from gpcd.errors import UserError

MAX_CLASSES = 10_000
MAX_TARGETS = 200
MAX_ANNOTATORS = 1_000_000
MAX_LABEL_CELLS = 2**28  # items, or votes, times classes
MAX_FEATURES = 20_000
MAX_COLUMNS = MAX_FEATURES + 2  # and the ids of a graph and a node
MAX_CELLS = 2**31
MAX_ONE_HOT_CELLS = 2**26  # of a column with thousands of categories that nobody asked for
MAX_ABSENT_CELLS = 10_000_000  # from short rows, beyond 100 a row
MAX_CELL_CHARACTERS = 131_072  # the limit of Python's CSV reader
MAX_TEXT_BYTES = 2**31
MAX_UNPACKED_BYTES = 2**29
MAX_PACKING, ANY_PACKING_BYTES = 100, 2**25  # past 32 MiB, at most 100 times the packed size
MAX_JSON_BYTES = 2**26
MAX_NESTING = 100
MAX_NODES, MAX_EDGES = 1_000_000, 20_000_000  # of one graph that is classified as a whole
MAX_ATOMS = 1000
MAX_TOKENS = 20_000
MAX_PUNCTUATION = 1000  # marks in a row, on which a tokeniser takes quadratic time


def check_columns(columns: int, where: object) -> None:
    if columns > MAX_COLUMNS:
        raise UserError(f"{where} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def check_cells(cells: int, where: object) -> None:
    if cells > MAX_CELLS:
        raise UserError(f"{where} has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split it.")


def check_classes(classes: int, items: int, where: object) -> None:
    if classes > MAX_CLASSES:
        raise UserError(
            f"{where} names more classes than the limit of {MAX_CLASSES:,}. "
            "Check that it holds class names, not ids or measurements."
        )
    if classes * items > MAX_LABEL_CELLS:
        raise UserError(
            f"{where} gives {items:,} graphs × {classes:,} classes, and the limit is "
            f"{MAX_LABEL_CELLS:,} in all. Merge classes, or use fewer graphs."
        )


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a failed allocation, by Python, NumPy or torch, into one message with its size."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        asked = re.search(r"(?i)(?:tried|unable) to allocate ([\d.]+ ?\w+)", str(error))
        if not (asked or isinstance(error, MemoryError)):
            raise
        raise UserError(
            f"This does not fit in memory{f': a further {asked[1]} were needed' if asked else ''}. "
            "Use fewer items, classes or features, or a smaller trainer.batch_size on a GPU."
        ) from error


def check_not_ids(classes: Sequence[object], items: int, where: object, listing: str) -> None:
    """Refuse so many classes that few of the labelled `items` share one.

    `listing` names the setting with which the user can insist on them.
    """
    if len(classes) > min(max(10, items / 2), max(500, items / 5)):
        first = ", ".join(repr(str(name)[:40]) for name in classes[:3])
        raise UserError(
            f"{where} has {len(classes):,} classes for {items:,} items ({first}, ...), which look "
            "like ids or measurements. Check which column is the label or, if they are classes, "
            f"list them in {listing}."
        )


def check_votes(votes: int, annotators: int, classes: int, where: object) -> None:
    if annotators > MAX_ANNOTATORS:
        raise UserError(
            f"{where} names {annotators:,} annotators, and the limit is {MAX_ANNOTATORS:,}. Check "
            "that the annotator column holds people, not the ids of rows."
        )
    if annotators and votes * classes > MAX_LABEL_CELLS:
        raise UserError(
            f"{where} gives {votes:,} signed votes × {classes:,} classes, and the limit is "
            f"{MAX_LABEL_CELLS:,} in all. Merge classes, or leave the annotator column out."
        )


def check_graph(nodes: int, edges: int, name: str) -> None:
    if nodes > MAX_NODES or edges > MAX_EDGES:
        raise UserError(
            f"Graph {name} has {nodes:,} nodes and {edges:,} directed edges, and the limits for "
            f"one graph are {MAX_NODES:,} and {MAX_EDGES:,}. Check the graphs' ids or, to classify "
            "the nodes of one large graph, use NodeClassifier."
        )


def check_tokens(tokens: int, where: object) -> None:
    if tokens > MAX_TOKENS:
        raise UserError(
            f"{where} has {tokens:,} tokens, and the limit is {MAX_TOKENS:,}. Shorten or split it."
        )


def check_features(width: int, nodes: int, where: object, remedy: str) -> None:
    if width > MAX_FEATURES:
        raise UserError(
            f"{where} gives {width:,} features a node, and the limit is {MAX_FEATURES:,}. {remedy}"
        )
    if width * nodes > MAX_CELLS:
        raise UserError(
            f"{where} gives {nodes:,} nodes × {width:,} features, and the limit is "
            f"{MAX_CELLS:,} values. {remedy}"
        )


def most_unpacked(packed: int) -> int:
    """The bytes to which a file of `packed` bytes may unpack."""
    return min(max(MAX_PACKING * packed, ANY_PACKING_BYTES), MAX_UNPACKED_BYTES)


def check_unpacked(size: int, packed: int, where: object) -> None:
    if size > (most := most_unpacked(packed)):
        raise UserError(
            f"{where} unpacks past the limit, which is {most:,} bytes for a file of its size. If "
            "it is meant to be so large, unpack it yourself or save its tables as CSV."
        )
