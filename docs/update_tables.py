"""Rewrite the manual's measured tables from results/: python docs/update_tables.py

A table stands between `<!-- table.py ARGUMENTS -->` and `<!-- end -->`. On a page that says
`<!-- notes once -->`, a table leaves out the legend that an earlier one has, and its other notes if
they are those of the one before.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"^(<!-- table\.py (.*?) -->\n).*?^(?=<!-- end -->)", re.MULTILINE | re.DOTALL)
LEGEND = ("- Mean ±", "- † Not on", "- The best of", "- ↑ better")


def updated(text: str) -> str:
    seen: set[str] = set()
    previous: list[str] = []

    def fresh(found: re.Match[str]) -> str:
        command = [sys.executable, "scripts/table.py", *shlex.split(found[2])]
        table = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
        if "<!-- notes once -->" in text:
            lines = table.splitlines(keepends=True)
            notes = [
                line for line in lines if line.startswith("- ") and not line.startswith(LEGEND)
            ]
            repeated = notes if notes == previous else []
            table = "".join(line for line in lines if line not in seen and line not in repeated)
            previous[:] = notes
            seen.update(line for line in lines if line.startswith(LEGEND))
        return f"{found[1]}{table}\n"

    return TABLE.sub(fresh, text)


if __name__ == "__main__":
    from gpcd.system.storage import write_text

    for page in sorted((ROOT / "docs").glob("*.md")):
        write_text(page, updated(page.read_text(encoding="utf-8")))
