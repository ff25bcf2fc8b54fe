"""The `meta.yaml` of DGL's CSVDataset, which names the tables and their id columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import yaml

from gpcd.data.reading.folders import File
from gpcd.errors import UserError

_MOST_BYTES = 2**16
_PARTS = {"edges": "edge_data", "nodes": "node_data", "graphs": "graph_data"}
_FIELDS = {
    "graph": "graph_id_field",
    "node": "node_id_field",
    "source": "src_id_field",
    "target": "dst_id_field",
}


class Meta(NamedTuple):
    """The files of `edges`, `nodes` and `graphs`, and for each of them its id columns by role."""

    file: File
    tables: dict[str, File]
    columns: dict[File, dict[str, str]]


def read_meta(files: Sequence[File]) -> Meta | None:
    by_name = {file.name: file for file in files}
    if (file := by_name.get("meta.yaml")) is None or b"edge_data" not in file.read(_MOST_BYTES):
        return None
    if len(file.read(_MOST_BYTES + 1)) > _MOST_BYTES:
        raise UserError(f"{file} is past the limit of {_MOST_BYTES:,} bytes.")
    meta = Meta(file, {}, {})
    try:
        content: Any = yaml.load(file.text(), yaml.BaseLoader)  # text only, and no merging
        for stem, key in _PARTS.items():
            entries = content[key] if stem == "edges" else content.get(key) or []
            if isinstance(entries, list) and len(entries) > 1:
                raise UserError(f"{file} has several types of {stem}. Put them in one table.")
            for entry in entries if isinstance(entries, list) else [entries]:
                if (table := by_name.get(name := entry["file_name"].removeprefix("./"))) is None:
                    raise UserError(f"{file} names {name[:80]!r}, which is not beside it.")
                meta.tables[stem] = table
                meta.columns[table] = {
                    r: entry[f].strip() for r, f in _FIELDS.items() if f in entry
                }
    except (yaml.YAMLError, RecursionError, KeyError, TypeError, AttributeError) as error:
        cause = "it is nested past the limit" if isinstance(error, RecursionError) else repr(error)
        raise UserError(f"{file} is not as DGL's CSVDataset has it: {cause[:200]}.") from None
    return meta if meta.tables.get("edges") else None
