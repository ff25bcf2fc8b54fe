"""Rewrite the manual's measured tables from results/: python docs/update_tables.py

A table stands between `<!-- table.py ARGUMENTS -->` and `<!-- end -->`.
"""

import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
TABLE = re.compile(r"^(<!-- table\.py (.*?) -->\n).*?^(?=<!-- end -->)", re.MULTILINE | re.DOTALL)


def updated(text: str) -> str:
    def fresh(found: re.Match[str]) -> str:
        command = [sys.executable, "scripts/table.py", *shlex.split(found[2])]
        table = subprocess.check_output(command, cwd=ROOT, encoding="utf-8")
        return f"{found[1]}{table}\n"

    return TABLE.sub(fresh, text)


if __name__ == "__main__":
    from gpcd.system.storage import write_text

    for page in sorted((ROOT / "docs").glob("*.md")):
        write_text(page, updated(page.read_text(encoding="utf-8")))
