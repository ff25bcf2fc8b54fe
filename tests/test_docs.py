"""The manual's examples run as they stand."""

import csv
import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from hydra.core.global_hydra import GlobalHydra

from gpcd import cli

ROOT = Path(__file__).parents[1]
SHAPES = ["ring", "star", "wheel"]


def blocks(page):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture
def gpcd(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        monkeypatch.setattr(sys, "argv", shlex.split(line))
        GlobalHydra.instance().clear()
        cli.main()

    return run


def labels(path):
    return {
        row["graph"]: row["label"] for row in csv.DictReader(Path(path).read_text().splitlines())
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tutorial_goes_from_votes_to_labels(gpcd):
    names = {}
    for language, code in blocks("own-graphs.md")[:3]:
        if language == "python":
            exec(code, names)
        else:
            for line in code.splitlines():
                gpcd(line)
    resolved = labels("shapes_run/resolved_labels.csv")
    assert sum(resolved[f"{n:03}"] == SHAPES[n % 3] for n in range(300)) > 290
    assert labels("predicted.csv") == {f"{n:03}": SHAPES[n % 3] for n in range(12)}
    assert list(names["resolved"]) == SHAPES * 30
    assert list(names["predicted"]) == ["star"]

    shutil.rmtree("shapes")
    Path("shapes_run").rename("moved (é)=1")
    gpcd("gpcd predict 'run=moved (é)=1' input=new_shapes out=again.csv")
    assert labels("again.csv") == labels("predicted.csv")
    with pytest.raises(SystemExit, match="holds no predictions"):
        gpcd("gpcd predict 'run=moved (é)=1' input=new_shapes out=new_shapes/edges.csv")
    with pytest.raises(SystemExit, match="not a finished graph run"):
        gpcd("gpcd predict run=new_shapes input=new_shapes out=other.csv")


def test_the_losses_drop_into_a_foreign_loop():
    [(_, code)], names = blocks("gpcd.md"), {}
    exec(code, names)
    assert all(names[name].grad.any() for name in ("embeddings", "logits"))


def test_links_lead_somewhere():
    pages, broken = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")], []
    for page in pages:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            text = target.read_text(encoding="utf-8") if anchor and target.exists() else ""
            headings = [
                re.sub(r"[^\w\- ]", "", h).lower() for h in re.findall(r"^#+ (.*)", text, re.M)
            ]
            if not target.exists() or (
                anchor and anchor not in [h.replace(" ", "-") for h in headings]
            ):
                broken.append(f"{page.name}: {link}")
    assert len(pages) > 5
    assert broken == []


@pytest.mark.parametrize("page", ["results.md", "cgi-results.md"])
def test_the_measured_tables_follow_from_the_stored_results(page):
    script = runpy.run_path(str(ROOT / "docs" / "update_tables.py"))
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    emptied = script["TABLE"].sub(r"\1", text)
    assert emptied != text
    assert script["updated"](emptied) == text
