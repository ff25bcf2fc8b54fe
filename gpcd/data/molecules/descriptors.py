"""Fingerprints and descriptors of whole molecules, for learners that read no graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcd.data.molecules.parsing import standardised
from gpcd.errors import import_extra

MORGAN_WIDTH = 1024
# Functions of `rdMolDescriptors`. A model stores the names of those that it was trained with.
DESCRIPTORS = (
    *("CalcExactMolWt", "CalcTPSA", "CalcLabuteASA", "CalcFractionCSP3", "CalcNumHBD"),
    *("CalcNumLipinskiHBA", "CalcNumLipinskiHBD", "CalcNumAmideBonds", "CalcNumHeteroatoms"),
    *("CalcNumRings", "CalcNumAromaticRings", "CalcNumAliphaticRings", "CalcNumSaturatedRings"),
    *("CalcNumHeterocycles", "CalcNumAromaticHeterocycles", "CalcNumSpiroAtoms"),
    *("CalcNumBridgeheadAtoms", "CalcHallKierAlpha", "CalcKappa1", "CalcChi0v", "CalcChi1v"),
    *("CalcChi1n", "SlogP_VSA_", "SMR_VSA_", "PEOE_VSA_", "logP"),
)


def descriptors(molecules: Sequence[Any], names: Sequence[str]) -> Any:
    """Morgan counts of radius 2, then the descriptors of these `names`, `[G, width]`.

    Each value v becomes sign(v) log(1 + |v|), and 0 where it is undefined.
    """
    library = import_extra("rdkit.Chem.rdMolDescriptors", "chem")
    # Without added hydrogens, it reuses the atoms' contributions that `SlogP_VSA_` has found.
    own = {"logP": lambda molecule: library.CalcCrippenDescriptors(molecule, includeHs=False)}
    functions = [own.get(name) or getattr(library, name) for name in names]
    counts = _morgan_generator(MORGAN_WIDTH).GetCountFingerprintAsNumPy
    columns = [[*map(function, molecules)] for function in (counts, *functions)]
    rows = np.column_stack([np.array(column, float) for column in columns])
    rows[~np.isfinite(rows)] = 0
    return (np.sign(rows) * np.log1p(abs(rows))).astype(np.float32)


def morgan(smiles: Sequence[str], width: int = 2048) -> Any:
    """The usual bit fingerprints of radius 2, `[G, width]`."""
    generator = _morgan_generator(width)
    return np.stack([generator.GetFingerprintAsNumPy(standardised(one)) for one in smiles])


def _morgan_generator(width: int) -> Any:
    generators = import_extra("rdkit.Chem.rdFingerprintGenerator", "chem")
    return generators.GetMorganGenerator(radius=2, fpSize=width)
