"""A molecule's structural formula."""

import base64

from gpcd.errors import import_extra


def molecule_uri(smiles: str) -> str | None:
    """As an SVG image that a page can hold, or None if RDKit cannot read the SMILES."""
    molecule = import_extra("rdkit.Chem", "chem").MolFromSmiles(smiles)
    if molecule is None:
        return None
    drawing = import_extra("rdkit.Chem.Draw.rdMolDraw2D", "chem")
    canvas = drawing.MolDraw2DSVG(280, 200)
    drawing.PrepareAndDrawMolecule(canvas, molecule)
    canvas.FinishDrawing()
    return (
        "data:image/svg+xml;base64," + base64.b64encode(canvas.GetDrawingText().encode()).decode()
    )
