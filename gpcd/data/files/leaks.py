"""Columns among the features that give the answer away."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcd.data.files.node_features import numbers_rows
from gpcd.data.files.tables import Table

_ANSWERS = (
    *("label", "labels", "class", "candidates", "truth", "true_label", "split"),
    *("train_mask", "val_mask", "test_mask"),
)
_SAMPLE = 500


def without_answers(table: Table, items: NDArray[Any]) -> Table:
    """Without row numbers, and columns named like labels or splits that have one value an item.

    `items` gives each row's graph or, in a node task, its node.
    """
    options, dropped = table.options, []
    named = [options.columns.get(role) for role in ("label", "candidates", "truth", "split")]
    for name, cells in table.columns.items():
        if name in options.categorical:
            continue
        if numbers_rows(table, name):
            table.note(f"{name!r} numbers the rows, and is no feature.")
            dropped.append(name)
        elif name in (*_ANSWERS, *named):
            _, first, item = np.unique(items, return_index=True, return_inverse=True)
            if (cells == cells[first][item]).all():
                keep = options.adding("categorical", name)
                table.note(
                    f"{name!r} could give the label away, and is no feature; {keep} keeps it."
                )
                dropped.append(name)
    return table.without(dropped)


def note_leaks(table: Table, items: NDArray[Any], labels: Mapping[str, Any]) -> None:
    """Warn of columns whose values are the classes, or stand for them one to one."""
    label, names = labels["y"].numpy(), labels["class_names"]
    if (votes := labels["candidates"]) is not None:
        top, best = votes.topk(2)
        label = np.where((label < 0) & (top[:, 0] > top[:, 1]).numpy(), best[:, 0].numpy(), label)
    sample = np.random.default_rng(0).permutation(np.flatnonzero(label >= 0))[:_SAMPLE]
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(items, sample)))[
        : 4 * _SAMPLE
    ]
    classes = [names[c] for c in label[items[rows]]]
    if len(shares := Counter(classes)) < 2:
        return
    # Errors are measured against those of always naming the commonest class.
    tolerated, enough = 0.05 * (len(rows) - max(shares.values())), len(sample) >= 20
    for name, cells in table.columns.items():
        values = cells[rows].tolist()
        if len(set(values)) > 2 * len(names):
            continue
        pairs = Counter(zip(values, classes, strict=True))
        alike = sum(count for (value, c), count in pairs.items() if value == c and not c.isdigit())
        commonest = {value: count for (value, _), count in reversed(pairs.most_common())}
        equal = len(sample) >= 6 and values == classes
        if (
            equal
            or 2 * alike > len(rows)
            or (enough and len(rows) - sum(commonest.values()) <= tolerated)
        ):
            table.note(
                f"the feature {name!r} looks like a copy of the label, which would leak it. If "
                f"it is one, add {table.options.adding('ignore', name)}."
            )
