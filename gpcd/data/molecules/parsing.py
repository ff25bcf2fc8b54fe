"""From SMILES to RDKit's molecules, and their scaffolds."""

import hashlib
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gpcd.data.molecules.batches import for_all
from gpcd.errors import import_extra
from gpcd.system.limits import MAX_ATOMS

UNREADABLE = "<unreadable record>"


@cache
def chem() -> Any:
    return import_extra("rdkit.Chem", "chem")


def quietly() -> Any:
    """A context in which RDKit prints nothing."""
    return import_extra("rdkit.rdBase", "chem").BlockLogs()


def parse(smiles: str, *, sanitize: bool = True) -> Any:
    """The molecule as it is written, or None."""
    options = chem().SmilesParserParams()
    options.parseName, options.sanitize = False, sanitize  # or `CC O` would be ethane, named O
    options.removeHs = sanitize
    # RDKit stops without complaint at a line break or a character outside ASCII.
    with quietly():
        legible = smiles.isascii() and smiles.isprintable()
        return chem().MolFromSmiles(smiles, options) if legible else None


@lru_cache(2**17)
def inspect_smiles(smiles: str) -> tuple[str, str]:
    """The canonical SMILES, or else why there is none."""
    if not smiles or smiles == UNREADABLE:
        return "", "its structure cannot be read." if smiles else "smiles is empty."
    too_long = len(smiles) > 20 * MAX_ATOMS
    raw = parse(smiles, sanitize=False) if len(smiles) > MAX_ATOMS and not too_long else None
    if too_long or (raw is not None and raw.GetNumHeavyAtoms() > MAX_ATOMS):
        return "", f"the molecule is past the limit of {MAX_ATOMS:,} atoms."
    with quietly():
        try:
            if (molecule := parse(smiles)) is not None and molecule.GetNumAtoms():
                return chem().MolToSmiles(molecule), ""
            raw = parse(smiles, sanitize=False)
            problems = [] if raw is None else chem().DetectChemistryProblems(raw)
            reason = "".join(f" ({problem.Message()})" for problem in problems[:1])
        except (RuntimeError, ValueError):  # one of RDKit's own invariants
            reason = ""
    return "", f"{smiles[:80]!r} is not a valid SMILES{reason}."


def identities(smiles: Sequence[str]) -> dict[str, Any]:
    """A `hash` `[G]` that all spellings of a molecule share, and 0 for one that is not valid."""
    found = (inspect_smiles(one)[0].encode() for one in smiles)
    digests = (hashlib.sha256(one).digest()[:8] if one else bytes(8) for one in found)
    return {"hash": np.frombuffer(b"".join(digests), np.int64)}


def standardised(smiles: str, salts: str = "keep") -> Any:
    """Without hydrogens as atoms, unless it has no others; to `strip` salts, its largest part."""
    molecule = written = parse(smiles)
    with quietly():
        if salts == "strip" and "." in smiles:
            parts = chem().GetMolFrags(molecule, asMols=True, sanitizeFrags=False)
            molecule = max(
                parts, key=lambda part: (part.GetNumHeavyAtoms(), chem().MolToSmiles(part))
            )
        if molecule.GetNumHeavyAtoms() not in (0, molecule.GetNumAtoms()):
            molecule = chem().RemoveAllHs(molecule, sanitize=False)
        if molecule is not written:
            chem().SanitizeMol(molecule, catchErrors=True)
    return molecule


def scaffolds(smiles: Sequence[str]) -> Tensor:
    """A number for each molecule, the same for those with one Bemis-Murcko scaffold.

    The scaffold is that of the largest part, without stereochemistry. All molecules without rings
    share the empty one.
    """
    found = for_all(_scaffolds, smiles, "Finding scaffolds")["text"].tobytes().decode().splitlines()
    number = {scaffold: index for index, scaffold in enumerate(sorted(set(found)))}
    return torch.tensor([number[scaffold] for scaffold in found])


def _scaffolds(smiles: Sequence[str]) -> dict[str, Any]:
    murcko = import_extra("rdkit.Chem.Scaffolds.MurckoScaffold", "chem").MurckoScaffoldSmiles
    with quietly():
        lines = "".join(murcko(mol=standardised(one, "strip")) + "\n" for one in smiles)
    return {"text": np.frombuffer(lines.encode(), np.uint8)}
