"""Arrays, data frames, texts and labels in Python. Tables go through the readers of files."""

import json
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse
import torch
from torch import Tensor

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import single_nodes
from gpcd.data.files.advice import in_python
from gpcd.data.files.columns import Wanted, names_of
from gpcd.data.files.labelled import load_files, load_input
from gpcd.data.files.layouts import VOTE_COLUMNS
from gpcd.data.files.names import plain_name
from gpcd.data.files.options import Options
from gpcd.data.files.rows import as_text
from gpcd.data.files.unlabelled import new_input
from gpcd.data.files.votes import read_votes
from gpcd.data.molecules.parsing import inspect_smiles
from gpcd.data.objects import read_objects
from gpcd.data.reading.folders import File, Frame
from gpcd.errors import UserError
from gpcd.labels.annotations import Annotations
from gpcd.labels.votes import Votes
from gpcd.settings.checks import check_settings
from gpcd.system.limits import check_features

Settings = Mapping[str, Any]
"""The `dataset` keys of the command, such as `columns`, `ignore` or `embedder`."""


class Items(NamedTuple):
    """A data set, its classes as the user has them, and the graph of each row given, `[rows]`."""

    dataset: GraphDataset
    classes: list[Any] | None
    graph_of_row: Tensor


def read_items(
    items: Any,
    classes: Sequence[Any] | None = None,
    settings: Settings | None = None,
    reader: Settings | None = None,
    attributes: Collection[str] = (),
    labelled: bool | None = None,
) -> Items:
    """Graphs, rows of numbers, a data frame, texts or SMILES, with any labels that they carry.

    Args:
        reader: For new items: that of the training data.
        attributes: As for `read_objects`.
        labelled: Whether a table must have labels. By default only a label column is read.
    """
    if isinstance(items, str | Path):
        raise UserError(
            "Pass a list of graphs, texts or SMILES. gpcd.data.load_files reads a path."
        )
    plain = _is_plain(items)
    if (
        plain
        and not isinstance(next(iter(items)), list | tuple | np.ndarray)
        and any(isinstance(item, str) for item in items)
    ):
        items = pd.DataFrame({_content(list(items), reader): list(items)})
    if isinstance(items, pd.DataFrame) and (reader is None or "options" in reader):
        return _of_frame(items, classes, settings or {}, reader, labelled)
    if (
        plain
        or scipy.sparse.issparse(items)
        or (hasattr(items, "__array__") and not _holds_graphs(items))
    ):
        dataset, classes = _of_rows(as_matrix(items), reader), classes and list(classes)
    else:
        dataset, classes = read_objects(items, classes, reader, attributes)
    return Items(dataset, list(classes) if classes else None, torch.arange(len(dataset)))


def as_matrix(rows: Any) -> Any:
    """Dense, finite and in single precision, or scikit-learn's own error."""
    from sklearn.utils import check_array

    rows = rows.detach().cpu().to_dense() if isinstance(rows, Tensor) else rows
    rows = check_array(rows, accept_sparse="csr", dtype=np.float32, input_name="X", copy=True)
    check_features(rows.shape[1], rows.shape[0], "X", "Reduce it first, as TruncatedSVD does.")
    return rows.toarray() if scipy.sparse.issparse(rows) else np.ascontiguousarray(rows)


def read_labels(
    ids: Sequence[Any] | None,
    votes: Any = None,
    reviewed: Any = None,
    classes: Sequence[Any] | None = None,
    settings: Settings | None = None,
) -> tuple[list[str], Annotations, list[Any]]:
    """The items' ids as text, their labels, and the classes.

    Args:
        ids: Of all items. By default those that the votes name.
        votes: A table in any layout. Without a column of ids, it has a row for each item.
        reviewed: Final answers: a table, or a mapping from an id to its class.
    """
    if reviewed is not None and not isinstance(reviewed, pd.DataFrame):
        pairs = list(reviewed.items())
        reviewed = pd.DataFrame(pairs, columns=["graph", "label"], dtype=object) if pairs else None
    if votes is not None and not isinstance(votes, pd.DataFrame):
        raise UserError(f"Votes are a pandas DataFrame, not a {type(votes).__name__}.")
    frames = {"labels": votes, "reviewed": reviewed}
    frames = {
        stem: keyed(frame, ids, settings) for stem, frame in frames.items() if frame is not None
    }
    names = {"labels": "votes", "reviewed": "reviewed"}
    tables: dict[str, File] = {
        stem: Frame(Path(names[stem]), None, f) for stem, f in frames.items()
    }
    values, known = (
        _Values(frames.values(), classes),
        None if ids is None else list(map(text_of, ids)),
    )
    with in_python():
        read = read_votes(tables, _options(settings or {}, classes), known, values.order, "graph")
    found, shape = read.labels, (len(read.ids), len(read.labels["class_names"]))
    _warn(note for note in read.given.notes if "not used" not in note)
    candidates = torch.zeros(shape) if found["candidates"] is None else found["candidates"]
    labels = Annotations.of(
        candidates, found["votes"] or Votes.unsigned(candidates), found["reviewed"]
    )
    return read.ids, labels, values.of(found["class_names"])


def keyed(
    table: pd.DataFrame, ids: Sequence[Any] | None, settings: Settings | None
) -> pd.DataFrame:
    """The table with its ids in a column `graph`."""
    names = names_of(list(map(str, table.columns)))
    wanted = Wanted(["graph"], ["node"], _options(settings or {}, None))
    roles = wanted.roles(names, guess=False) or wanted.roles(names)
    if name := roles.get("graph") or roles.get("node"):
        named = name == (settings or {}).get("columns", {}).get("graph")
        return table if named else table.rename(columns={table.columns[names.index(name)]: "graph"})
    if ids is not None and len(ids) != len(table):
        raise UserError(
            f"The votes have no column `graph`, only {list(table.columns)}. Without one, they need "
            f"a row for each of the {len(ids)} items."
        )
    return table.assign(graph=list(table.index if ids is None else ids))


def labels_in(
    y: Any, count: int, classes: Sequence[Any] | None, settings: Settings | None
) -> tuple[Annotations, list[Any]]:
    """From one label or one list of candidates an item, or a matrix of votes `[count, D]`."""
    from sklearn.utils.validation import column_or_1d

    if (
        isinstance(y, pd.DataFrame)
        and y.shape[1] > 1
        and len(y.select_dtypes(["number", "bool"]).T) < y.shape[1]
    ):
        return read_labels(range(count), y, None, classes, settings)[1:]
    names = list(y.columns) if isinstance(y, pd.DataFrame) else None
    y = (
        y.detach().cpu()
        if isinstance(y, Tensor)
        else y.toarray()
        if scipy.sparse.issparse(y)
        else y
    )
    cells = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if cells.shape[:1] != (count,):
        raise UserError(
            f"y has shape {cells.shape}, but needs a row for each of the {count} items."
        )
    if cells.ndim == 2 and cells.shape[1] > 1 and not any(isinstance(c, str) for c in cells[0]):
        order = (
            [names.index(name) for name in classes]
            if names and classes and {*classes} == {*names}
            else slice(None)
        )
        votes = torch.from_numpy(as_matrix(cells)[:, order])
        classes = list(classes or names or range(votes.size(1)))
        if votes.min() < 0 or len(classes) != votes.size(1):
            raise UserError(f"As a matrix, y counts the votes for each of the classes {classes}.")
        return Annotations.of(votes), classes
    if cells.ndim == 2:
        cells = column_or_1d(cells, warn=True) if cells.shape[1] == 1 else cells
    if (
        classes is None
        and cells.dtype.kind == "f"
        and (np.isinf(cells) | (np.nan_to_num(cells) % 1 != 0)).any()
    ):
        raise UserError(
            "Unknown label type: y is continuous. If it holds classes, list them in `classes`."
        )
    table = pd.DataFrame({"graph": range(count), "label": pd.Series(cells.tolist(), dtype=object)})
    return read_labels(range(count), table, None, classes, settings)[1:]


def text_of(value: Any) -> str:
    return plain_name(as_text(value))


class _Values:
    """The user's own values, such as numbers, for the names of classes."""

    def __init__(self, frames: Iterable[pd.DataFrame], classes: Sequence[Any] | None) -> None:
        self._frames, self._listed = frames, classes

    def of(self, names: list[str]) -> list[Any]:
        """Names that look like numbers or truth values are such, unless a table has text."""
        if self._listed:
            return list(self._listed)
        columns = (c for frame in self._frames for title, c in frame.items() if title != "graph")
        texts = (c.explode() for c in columns if c.dtype.kind not in "biuf")
        with suppress(ValueError):
            values = [json.loads(name.lower()) for name in names]
            if all(isinstance(v, int | float) for v in values) and not any(
                c.isin(names).any() for c in texts
            ):
                return values
        return names

    def order(self, names: list[str]) -> list[str]:
        return [name for _, name in sorted(zip(self.of(names), names, strict=True))]


def _is_plain(items: Any) -> bool:
    """Whether the first item is a number, a text or a row, and so no graph."""
    if not isinstance(items, list | tuple | np.ndarray | pd.Series):
        return False
    first = next(iter(items), None)
    return isinstance(first, str | float | int | list | tuple | np.ndarray | np.generic) or (
        first is None and len(items) > 0
    )


def _holds_graphs(items: Any) -> bool:
    return isinstance(items, np.ndarray | pd.Series) and items.dtype == object and items.ndim == 1


def _content(texts: list[Any], reader: Settings | None) -> str:
    """`smiles` or `text`."""
    if reader is not None:
        return "text" if reader.get("kind") == "sentences" else "smiles"
    sample = [text.strip() for text in texts[:50] if isinstance(text, str)]
    words = [text for text in sample if " " not in text]
    with suppress(UserError):  # without RDKit, the reader of molecules will ask for it
        words = [text for text in words if inspect_smiles(text)[0]]
    return "smiles" if 2 * len(words) >= len(sample) else "text"


def _of_rows(x: Any, reader: Settings | None) -> GraphDataset:
    if (
        reader is not None
        and (width := reader.get("width", len(reader.get("columns", ())))) != x.shape[1]
    ):
        raise UserError(
            f"X has {x.shape[1]} features, but PartialLabelClassifier is expecting {width} "
            "features as input."
        )
    return single_nodes(x, {"kind": "numeric", "width": x.shape[1]})


def _of_frame(
    frame: pd.DataFrame,
    classes: Sequence[Any] | None,
    settings: Settings,
    reader: Settings | None,
    labelled: bool | None,
) -> Items:
    file, values = Frame(Path("the table"), None, frame), _Values([frame], classes)
    options = _options(settings, classes)
    roles = Wanted([], VOTE_COLUMNS, options).roles(names_of(list(map(str, frame.columns))))
    labelled = bool(roles.keys() & {"label", "candidates"}) if labelled is None else labelled
    with in_python():
        if reader is None:
            models = {key: settings[key] for key in ("parser", "embedder") if key in settings}
            dataset = load_input(file, options, labelled=labelled, order=values.order, **models)
        else:
            dataset = new_input(
                file, reader, {"classes": options.classes, "invalid": "error"}, labelled=labelled
            )
    assert dataset.listing is not None
    if ((rows := torch.from_numpy(dataset.listing.items)) < 0).any():
        raise UserError("In Python every row needs a result, so none can be skipped. Drop them.")
    dataset = replace(dataset, y=torch.full_like(dataset.y, -1), splits=None)
    return Items(dataset, list(classes or values.of(dataset.class_names)) or None, rows)


def _options(settings: Settings, classes: Sequence[Any] | None) -> Options:
    checked = check_settings(
        load_files,
        settings,
        "dataset_settings.",
        supplied=["path", "classes", "targets", "multilabel"],
    )
    return Options.of(checked | {"classes": list(map(text_of, classes)) if classes else None})


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=4)
