"""Fingerprints and descriptors of whole molecules, for learners that read no graph."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpcd.data.cache import load_array, prepared, save_array
from gpcd.data.molecules.parsing import quietly, standardised
from gpcd.errors import import_extra

MORGAN_WIDTH = 1024
_WORTH_CACHING = 500  # molecules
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


def descriptors(smiles: Sequence[str], salts: str) -> Tensor:
    """`[G, K]`: counts of Morgan features of radius 2, MACCS keys, then physical descriptors.

    Each value v becomes sign(v) log(1 + |v|), and 0 where it is undefined.
    """
    if len(smiles) < _WORTH_CACHING:
        return _computed(smiles, salts)
    key = {
        "smiles": hashlib.sha256("\n".join(smiles).encode()).hexdigest(),
        "settings": [salts, MORGAN_WIDTH, _FUNCTIONS, import_extra("rdkit", "chem").__version__],
    }
    folder = prepared(
        "descriptors", key, lambda to: save_array(to / "x.npy", _computed(smiles, salts))
    )
    return load_array(folder / "x.npy")


def morgan(smiles: Sequence[str], width: int = 2048) -> Any:
    """The usual bit fingerprints of radius 2, `[G, width]`."""
    generator = _morgan_generator(width)
    return np.stack([generator.GetFingerprintAsNumPy(standardised(one)) for one in smiles])


def _morgan_generator(width: int) -> Any:
    generators = import_extra("rdkit.Chem.rdFingerprintGenerator", "chem")
    return generators.GetMorganGenerator(radius=2, fpSize=width)


def _computed(smiles: Sequence[str], salts: str) -> Tensor:
    library = import_extra("rdkit.Chem.rdMolDescriptors", "chem")
    generator, rows = _morgan_generator(MORGAN_WIDTH), []
    with quietly():
        for molecule in (standardised(one, salts) for one in smiles):
            keys = library.GetMACCSKeysFingerprint(molecule).ToList()
            physical = [getattr(library, name)(molecule) for name in _FUNCTIONS]
            row = np.hstack([generator.GetCountFingerprintAsNumPy(molecule), keys, *physical])
            rows.append(
                np.nan_to_num(np.sign(row) * np.log1p(abs(row)), posinf=0, neginf=0).astype(
                    np.float32
                )
            )
    return torch.from_numpy(np.stack(rows))
