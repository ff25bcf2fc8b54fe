"""The atoms and bonds of molecules, as whole numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcd.data.molecules.descriptors import descriptors
from gpcd.data.molecules.parsing import chem, parse, quietly, standardised

ATOMS = (
    *("element", "degree", "charge", "hydrogens", "hybridisation", "aromatic", "in_ring"),
    *("chirality", "smallest_ring"),
)
PLAIN_ATOMS, BONDS = ATOMS[:7], ("bond", "conjugated", "ring_bond", "stereo")
_CHIRALITY = ("none", "R", "S", "r", "s")


def build(smiles: Sequence[str], salts: str, full: bool, names: Sequence[str]) -> dict[str, Any]:
    """`atoms` `[N, 9]`, `bonds` `[E, 6]` with their ends first, and the `sizes` of both `[G, 2]`.

    With `names`, also those `descriptors`. Unless `full`, hydrogens stay as RDKit keeps them.
    """
    atoms, bonds, sizes, legacy = (
        list[int](),
        list[int](),
        [],
        chem().GetUseLegacyStereoPerception(),
    )
    with quietly():
        molecules = [standardised(one, salts) if full else parse(one) for one in smiles]
        for molecule in molecules:
            sizes.append((molecule.GetNumAtoms(), molecule.GetNumBonds()))
            if not legacy:  # which then assigns no R or S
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
        described = {"descriptors": descriptors(molecules, names)} if names else {}
    return described | {
        "atoms": np.array(atoms, np.int16).reshape(-1, len(ATOMS)),
        "bonds": np.array(bonds, np.int16).reshape(-1, 2 + len(BONDS)),
        "sizes": np.array(sizes, np.int64),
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
