"""Fingerprints and descriptors of whole molecules, for learners that read no graph."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gpcd.data.molecules.parsing import standardised
from gpcd.errors import import_extra

MORGAN_WIDTH = 1024
# Stored models rely on this order. Each is a function of `rdMolDescriptors`.
_FUNCTIONS = (
    *("CalcExactMolWt", "CalcCrippenDescriptors", "CalcTPSA", "CalcLabuteASA", "CalcFractionCSP3"),
    *("CalcNumHBA", "CalcNumHBD", "CalcNumLipinskiHBA", "CalcNumLipinskiHBD", "CalcNumAmideBonds"),
    *("CalcNumRotatableBonds", "CalcNumHeteroatoms", "CalcNumRings", "CalcNumAromaticRings"),
    *("CalcNumAliphaticRings", "CalcNumSaturatedRings", "CalcNumHeterocycles"),
    *("CalcNumAromaticHeterocycles", "CalcNumSpiroAtoms", "CalcNumBridgeheadAtoms"),
    *("CalcHallKierAlpha", "CalcKappa1", "CalcKappa2", "CalcChi0v", "CalcChi1v", "CalcChi1n"),
    *("SlogP_VSA_", "SMR_VSA_", "PEOE_VSA_", "MQNs_"),
)


def describer() -> Callable[[Any], Any]:
    """From a molecule to its Morgan counts of radius 2, MACCS keys and physical descriptors.

    Each value v becomes sign(v) log(1 + |v|), and 0 where it is undefined.
    """
    library = import_extra("rdkit.Chem.rdMolDescriptors", "chem")
    generator, functions = (
        _morgan_generator(MORGAN_WIDTH),
        [getattr(library, n) for n in _FUNCTIONS],
    )

    def describe(molecule: Any) -> Any:
        values = library.GetMACCSKeysFingerprint(molecule).ToList()
        for found in (function(molecule) for function in functions):
            values += found if isinstance(found, list | tuple) else [found]
        row = np.concatenate([generator.GetCountFingerprintAsNumPy(molecule), values])
        row[~np.isfinite(row)] = 0
        return np.sign(row) * np.log1p(abs(row))

    return describe


def morgan(smiles: Sequence[str], width: int = 2048) -> Any:
    """The usual bit fingerprints of radius 2, `[G, width]`."""
    generator = _morgan_generator(width)
    return np.stack([generator.GetFingerprintAsNumPy(standardised(one)) for one in smiles])


def _morgan_generator(width: int) -> Any:
    generators = import_extra("rdkit.Chem.rdFingerprintGenerator", "chem")
    return generators.GetMorganGenerator(radius=2, fpSize=width)
