"""Learning on graphs when labels or neighbours cannot be trusted."""

from pathlib import Path

if not Path(__file__).with_name("cgi").is_dir():
    # In a checkout, cgi/ and configs/ lie beside this package; a wheel has them inside it.
    __path__.append(str(Path(__file__).parents[1]))

__all__: list[str] = []
