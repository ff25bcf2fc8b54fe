"""Molecules, through RDKit."""

from gpcd.data.molecules.parsing import scaffolds

__all__ = ["scaffolds"]
