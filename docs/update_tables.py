"""Rewrite the manual's measured tables from results/: python docs/update_tables.py

A table stands between `<!-- SCRIPT.py ARGUMENTS -->` and `<!-- end -->`, for a script in scripts/
or docs/studies/. Data sets get their proper names, and the notes are folded away.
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
NOTES = re.compile(r"(^- .*\n)+", re.MULTILINE)
FOLDED = '<details markdown="1"><summary>Notes</summary>\n\n\\g<0>\n</details>\n'
NAMES = {
    "amazon_photo": "Amazon Photo", "b3db": "B3DB", "birdsong": "BirdSong",
    "chameleon": "Chameleon", "citeseer": "Citeseer", "cora": "Cora", "cora_metattack": "Cora",
    "digits": "Digits", "graph_twitter": "Graph-Twitter", "hiv": "HIV", "llmjudge": "LLMJudge",
    "lost": "Lost", "minesweeper": "Minesweeper", "motif": "Spurious-Motif", "music": "Music",
    "ogbn_arxiv": "ogbn-arxiv", "polarity": "Polarity", "pubmed": "Pubmed",
    "rated_tweets": "Rated tweets", "solubility": "Solubility", "squirrel": "Squirrel",
    "tox21": "Tox21", "trec rules": "TREC rules", "youtube rules": "YouTube rules",
}  # fmt: skip
NAME = re.compile(rf"(?:(?<=\| )|(?<=^- ))({'|'.join(NAMES)})\b", re.MULTILINE)


def printed(command: str) -> str:
    name, *arguments = shlex.split(command)
    folders = ROOT / "scripts", ROOT / "docs" / "studies"
    script = next(str(folder / name) for folder in folders if (folder / name).exists())
    with (
        contextlib.chdir(ROOT),
        patch.object(sys, "argv", [script, *arguments]),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        runpy.run_path(script, run_name="__main__")
    return output.getvalue()


def updated(text: str) -> str:
    def fresh(found: re.Match[str]) -> str:
        table = NAME.sub(lambda name: NAMES[name[0]], printed(found[2]))
        table = table.replace(", trainer.lr chosen", "")  # which the notes say
        table = re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", table))  # without the padding
        return f"{found[1]}\n{NOTES.sub(FOLDED, table).rstrip()}\n\n"

    return TABLE.sub(fresh, text)


if __name__ == "__main__":
    from gpcd.system.storage import write_text

    for page in PAGES:
        write_text(page, updated(page.read_text(encoding="utf-8")))
