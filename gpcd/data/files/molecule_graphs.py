"""Molecules as graphs: atoms are nodes and bonds are edges, with their properties one-hot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import distinct_edges, unlabelled
from gpcd.data.files.names import TEXT
from gpcd.data.files.node_features import describe, feature_matrix, infer_schema, schema_of
from gpcd.data.files.options import Options
from gpcd.data.files.tables import Table
from gpcd.data.molecules.batches import for_all
from gpcd.data.molecules.building import ATOMS, BONDS, PLAIN_ATOMS, build, name_of
from gpcd.data.molecules.descriptors import DESCRIPTORS
from gpcd.errors import import_extra
from gpcd.system.spill import stacked


def molecule_graphs(
    smiles: Sequence[str], table: Table, reader: Mapping[str, Any] | None = None
) -> GraphDataset:
    """A graph for each valid SMILES; with `reader`, with the features that it describes.

    `table` has the options, and takes the notes. With `plain_atoms`, there are no features of
    bonds and no descriptors, and hydrogens stay as RDKit keeps them.
    """
    import pandas as pd

    full = not table.options.plain_atoms
    described = tuple(reader["descriptors"] if reader else DESCRIPTORS)
    built = for_all(build, smiles, "Building molecules", table.options.salts, full, described)
    atoms, bonds, (sizes, counts) = built["atoms"], built["bonds"], built["sizes"].T

    def one_hot(values: Any, names: Sequence[str], part: str) -> tuple[Any, Any, Any]:
        """The features of the few distinct rows, which of them each row is, and their columns."""
        kind = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(values), index=False))[0]
        kinds = values[np.unique(kind, return_index=True)[1]]
        columns = {
            n: np.array([name_of(n, v) for v in kinds[:, i].tolist()], TEXT)
            for i, n in enumerate(names)
        }
        rows = replace(table, columns=columns, numbers=np.arange(len(kinds)), options=Options())
        schema = (
            schema_of(reader, part) if reader else infer_schema(rows, names) if len(kind) else {}
        )
        return feature_matrix(rows, schema, role=""), kind[:, None], describe(schema)

    x, of_atom, columns = one_hot(atoms, ATOMS if full else PLAIN_ATOMS, "columns")
    attr, of_bond, edge_columns = one_hot(bonds[:, 2:], BONDS if full else (), "edge_columns")
    source, target = bonds[:, :2].T + (sizes.cumsum() - sizes).repeat(counts)
    graphs = distinct_edges(source, target, len(atoms), attr=of_bond).pack(of_atom, sizes)
    graphs = replace(
        graphs,
        x=_expanded(x, graphs.x),
        edge_attr=_expanded(attr, graphs.edge_attr) if attr.shape[1] else None,
        descriptors=torch.from_numpy(built["descriptors"]) if described else None,
    )
    version = import_extra("rdkit", "chem").__version__
    if reader and described and (then := reader.get("rdkit", version)) != version:
        table.note(
            f"the model was trained with RDKit {then}. Some descriptors may differ in {version}."
        )
    own: dict[str, Any] = {
        "kind": "smiles",
        "columns": columns,
        "edge_columns": edge_columns,
        "rdkit": version,
    }
    own["descriptors"] = list(described)
    symbols = np.array(
        [name_of("element", number) for number in range(atoms[:, 0].max() + 1)], object
    )
    return replace(
        unlabelled(graphs, symbols[atoms[:, 0]].tolist(), own, {}), descriptions=list(smiles)
    )


def _expanded(kinds: Any, kind: Any) -> torch.Tensor:
    return stacked(torch.from_numpy(kinds)[part[:, 0]] for part in kind.split(100_000))
