"""Molecules from SMILES, through RDKit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gpcd.data.dataset import GraphDataset
from gpcd.data.edges import distinct_edges, unlabelled
from gpcd.data.files.node_features import Schema, describe, feature_matrix, infer_schema
from gpcd.data.files.tables import Table
from gpcd.errors import import_extra

_PROPERTIES: dict[str, Callable[[Any], object]] = {
    "element": lambda atom: atom.GetSymbol(),
    "degree": lambda atom: atom.GetDegree(),
    "charge": lambda atom: atom.GetFormalCharge(),
    "hydrogens": lambda atom: atom.GetTotalNumHs(),
    "hybridisation": lambda atom: atom.GetHybridization().name,
    "aromatic": lambda atom: atom.GetIsAromatic(),
    "in_ring": lambda atom: atom.IsInRing(),
}


def molecule_graphs(table: Table, schema: Schema | None = None) -> GraphDataset:
    """A graph for each row's `smiles`, with the atoms' symbols as names.

    Nodes are the atoms other than hydrogens, with their properties one-hot. Edges are bonds,
    without their order, which the atoms' hydrogens and hybridisation mostly imply.
    """
    values: dict[str, list[str]] = {name: [] for name in _PROPERTIES}
    sizes, bonds, first = [], [], 0
    for row, smiles in enumerate(table.filled("smiles").tolist()):
        molecule = _parse(table, row, smiles)
        for atom in molecule.GetAtoms():
            for name, read in _PROPERTIES.items():
                values[name].append(str(read(atom)))
        for bond in molecule.GetBonds():
            bonds.append((first + bond.GetBeginAtomIdx(), first + bond.GetEndAtomIdx()))
        sizes.append(molecule.GetNumAtoms())
        first += sizes[-1]
    columns = {name: np.array(cells, np.dtypes.StringDType()) for name, cells in values.items()}
    atoms = replace(table, columns=columns, numbers=table.numbers.repeat(sizes))
    schema = infer_schema(atoms, categorical=_PROPERTIES) if schema is None else schema
    source, target = np.array(bonds, np.int64).reshape(-1, 2).T
    edges = distinct_edges(source, target, first)
    graphs = edges.pack(feature_matrix(atoms, schema), np.array(sizes))
    return unlabelled(
        graphs, values["element"], {"kind": "smiles", "columns": describe(schema)}, {}
    )


def _parse(table: Table, row: int, smiles: str) -> Any:
    chem = import_extra("rdkit.Chem", "chem")
    options = chem.SmilesParserParams()
    options.parseName = False  # or `CC O` would be ethane, named O
    with import_extra("rdkit.rdBase", "chem").BlockLogs():
        # RDKit stops without complaint at a line break or a character outside ASCII.
        legible = smiles.isascii() and smiles.isprintable()
        molecule = chem.MolFromSmiles(smiles, options) if legible else None
        if molecule is not None and molecule.GetNumAtoms():
            return molecule
        options.sanitize, reason = False, ""
        if legible and (raw := chem.MolFromSmiles(smiles, options)) is not None:
            reason = "".join(f" ({p.Message()})" for p in chem.DetectChemistryProblems(raw)[:1])
    table.fail(
        row, f"{smiles[:80]!r} is not a valid SMILES{reason}. Correct it, or delete the row."
    )
