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
from gpcd.errors import import_extra


def molecule_graphs(
    smiles: Sequence[str], table: Table, reader: Mapping[str, Any] | None = None
) -> GraphDataset:
    """A graph for each valid SMILES; with `reader`, with the features that it describes.

    `table` has the options, and takes the notes. With `plain_atoms`, there are no features of
    bonds and no descriptors, and hydrogens stay as RDKit keeps them.
    """
    import pandas as pd

    full = not table.options.plain_atoms
    built = for_all(build, smiles, "Building molecules", table.options.salts, full)
    atoms, bonds, (sizes, counts) = built["atoms"], built["bonds"], built["sizes"].T

    def one_hot(values: Any, names: Sequence[str], part: str) -> tuple[Any, Any]:
        """Only the few distinct rows go through the reader of categories."""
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
        return feature_matrix(rows, schema, role="")[kind], describe(schema)

    x, columns = one_hot(atoms, ATOMS if full else PLAIN_ATOMS, "columns")
    attr, edge_columns = one_hot(bonds[:, 2:], BONDS if full else (), "edge_columns")
    source, target = bonds[:, :2].T + (sizes.cumsum() - sizes).repeat(counts)
    graphs = distinct_edges(source, target, len(x), attr=attr).pack(x, sizes)
    graphs = replace(graphs, descriptors=torch.from_numpy(built["descriptors"]) if full else None)
    version = import_extra("rdkit", "chem").__version__
    if reader and full and (then := reader.get("rdkit", version)) != version:
        table.note(
            f"the model was trained with RDKit {then}. Some descriptors may differ in {version}."
        )
    own = {"kind": "smiles", "columns": columns, "edge_columns": edge_columns, "rdkit": version}
    symbols = np.array(
        [name_of("element", number) for number in range(atoms[:, 0].max() + 1)], object
    )
    return replace(
        unlabelled(graphs, symbols[atoms[:, 0]].tolist(), own, {}), descriptions=list(smiles)
    )
