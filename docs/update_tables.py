"""Rewrite the manual's measured tables from results/: python docs/update_tables.py

A table stands between `<!-- SCRIPT.py ARGUMENTS -->` and `<!-- end -->`, for a script in scripts/
or docs/. On a page that says `<!-- notes once -->`, a table leaves out the legend that an earlier
one has, and its other notes if they are those of the one before.
"""

import contextlib
import io
import re
import runpy
import shlex
import sys
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TABLE = re.compile(r"^(<!-- (\w+\.py .*?) -->\n).*?^(?=<!-- end -->)", re.MULTILINE | re.DOTALL)
LEGEND = ("- Mean ±", "- † Not on", "- The best of", "- ↑ better")


def printed(command: str) -> str:
    name, *arguments = shlex.split(command)
    script = next(
        str(path) for path in (ROOT / "scripts" / name, ROOT / "docs" / name) if path.exists()
    )
    with (
        contextlib.chdir(ROOT),
        patch.object(sys, "argv", [script, *arguments]),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        runpy.run_path(script, run_name="__main__")
    return output.getvalue()


def updated(text: str) -> str:
    seen: set[str] = set()
    previous: list[str] = []

    def fresh(found: re.Match[str]) -> str:
        table = printed(found[2])
        if "<!-- notes once -->" in text:
            lines = table.splitlines(keepends=True)
            notes = [
                line for line in lines if line.startswith("- ") and not line.startswith(LEGEND)
            ]
            repeated = notes if notes == previous else []
            table = "".join(line for line in lines if line not in seen and line not in repeated)
            previous[:] = notes
            seen.update(line for line in lines if line.startswith(LEGEND))
        return f"{found[1]}\n{table.rstrip()}\n\n"

    return TABLE.sub(fresh, text)


if __name__ == "__main__":
    from gpcd.system.storage import write_text

    for page in PAGES:
        write_text(page, updated(page.read_text(encoding="utf-8")))
