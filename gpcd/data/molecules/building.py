"""The atoms and bonds of molecules, as whole numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcd.data.molecules.descriptors import describer
from gpcd.data.molecules.parsing import chem, parse, quietly, standardised

ATOMS = (
    *("element", "degree", "charge", "hydrogens", "hybridisation", "aromatic", "in_ring"),
    *("chirality", "smallest_ring"),
)
PLAIN_ATOMS, BONDS = ATOMS[:7], ("bond", "conjugated", "ring_bond", "stereo")
_CHIRALITY = ("none", "R", "S", "r", "s")


def build(smiles: Sequence[str], salts: str, full: bool) -> dict[str, Any]:
    """`atoms` `[N, 9]`, `bonds` `[E, 6]` with their ends first, the `sizes` of both `[G, 2]`, and
    if `full` the `descriptors`. Otherwise hydrogens stay as RDKit keeps them."""
    atoms, bonds, sizes, rows, describe = list[int](), list[int](), [], [], describer()
    with quietly():
        for molecule in (standardised(one, salts) if full else parse(one) for one in smiles):
            sizes.append((molecule.GetNumAtoms(), molecule.GetNumBonds()))
            if not chem().GetUseLegacyStereoPerception():  # which then assigns no R or S
                chem().AssignCIPLabels(molecule)
            smallest = molecule.GetRingInfo().MinAtomRingSize
            for index in range(sizes[-1][0]):
                atom, ring = molecule.GetAtomWithIdx(index), smallest(index)
                # R or S, which unlike the tag in a SMILES does not depend on the atoms' order.
                hand = _CHIRALITY.index(atom.GetProp("_CIPCode")) if atom.HasProp("_CIPCode") else 0
                atoms += atom.GetAtomicNum(), atom.GetDegree(), atom.GetFormalCharge()
                atoms += atom.GetTotalNumHs(), atom.GetHybridization(), atom.GetIsAromatic()
                atoms += ring > 0, hand, min(ring, 8)
            for bond in map(molecule.GetBondWithIdx, range(sizes[-1][1])):
                bonds += bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType()
                bonds += bond.GetIsConjugated(), bond.IsInRing(), bond.GetStereo()
            rows += [describe(molecule)] if full else []
    return {
        "atoms": np.array(atoms, np.int16).reshape(-1, len(ATOMS)),
        "bonds": np.array(bonds, np.int16).reshape(-1, 2 + len(BONDS)),
        "sizes": np.array(sizes, np.int64),
        "descriptors": np.array(rows, np.float32).reshape(len(smiles), -1),
    }


def name_of(column: str, value: int) -> str:
    """A value of `build` as the category that models store."""
    kinds = {"hybridisation": "HybridizationType", "bond": "BondType", "stereo": "BondStereo"}
    if column in kinds:
        return getattr(chem(), kinds[column]).values[value].name
    if column == "element":
        return chem().GetPeriodicTable().GetElementSymbol(value)
    if column == "chirality":
        return _CHIRALITY[value]
    return str(
        bool(value) if column in ("aromatic", "in_ring", "conjugated", "ring_bond") else value
    )
