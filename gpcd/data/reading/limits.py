"""Limits far above real use. They turn a wrong column or file into a quick refusal."""

from gpcd.errors import UserError

MAX_CLASSES = 10_000
MAX_FEATURES = 20_000
MAX_COLUMNS = MAX_FEATURES + 2  # and the ids of a graph and a node
MAX_CELLS = 2**31
MAX_ONE_HOT_CELLS = 2**27  # of a column with thousands of categories that nobody asked for
MAX_ABSENT_CELLS = 10_000_000  # from short rows, beyond 100 a row
MAX_UNPACKED_BYTES = 8 * 2**30
MAX_GZIP_BYTES = 2**28
MAX_JSON_BYTES = 2**26
MAX_ATOMS = 1000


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
    if classes * items > MAX_CELLS:
        raise UserError(
            f"{where} gives {items:,} graphs × {classes:,} classes, and the limit is "
            f"{MAX_CELLS:,} in all. Merge classes, or use fewer graphs."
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


def check_unpacked(size: int, where: object) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise UserError(
            f"{where} unpacks to {size:,} bytes, and the limit is {MAX_UNPACKED_BYTES:,}. "
            "If that size is right, unpack it yourself or save its tables as CSV."
        )
