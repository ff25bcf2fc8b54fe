"""The manual's examples run as they stand."""

import csv
import doctest
import importlib
import inspect
import json
import os
import re
import runpy
import shlex
import shutil
import sys
from operator import attrgetter
from pathlib import Path

import pytest
from hydra.core.global_hydra import GlobalHydra

from gpcd import cli
from gpcd.records.record import read_record

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SHAPES = ["ring", "star", "wheel"]


def blocks(page):
    text = page.read_text(encoding="utf-8")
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


def follow(page, gpcd, change=("", "")):
    names = {}
    for language, code in blocks(ROOT / "docs" / page):
        if language == "python":
            exec(code.replace(*change), names)
        elif language == "sh":
            for line in code.splitlines():
                short = line.startswith("gpcd train") and "epochs" not in line
                gpcd(line + " trainer.epochs=12" * short)
    return names


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tutorial_on_molecules_beats_their_majority_vote(gpcd):
    pytest.importorskip("rdkit")
    follow("molecules.md", gpcd)
    resolution = read_record(Path("assay_run"))["resolved_training_labels"]
    assert resolution["accuracy"] > resolution["majority_vote"] > 0.7
    (new,) = csv.DictReader(Path("predicted.csv").read_text().splitlines())
    assert float(new["active"]) + float(new["inactive"]) == pytest.approx(1, abs=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tutorial_goes_from_votes_to_labels(gpcd):
    names = follow("own-graphs.md", gpcd)
    assert "dee" in Path("shapes_run/report.html").read_text(encoding="utf-8")
    resolved = labels("shapes_run/resolved_labels.csv")
    assert sum(resolved[f"{n:03}"] == SHAPES[n % 3] for n in range(300)) > 290
    assert labels("predicted.csv") == {f"{n:03}": SHAPES[n % 3] for n in range(12)}
    assert (names["resolved"] == SHAPES * 30).sum() >= 84
    assert names["model"].annotators_.flag[3] == "spam"
    assert list(names["predicted"]) == ["star"]

    shutil.rmtree("shapes")
    Path("shapes_run").rename("moved (é)=1")
    gpcd("gpcd predict 'run=moved (é)=1' input=new_shapes out=again.csv")
    assert labels("again.csv") == labels("predicted.csv")
    with pytest.raises(SystemExit, match="did not write it"):
        gpcd("gpcd predict 'run=moved (é)=1' input=new_shapes out=new_shapes/edges.csv")
    with pytest.raises(SystemExit, match="not a finished graph run"):
        gpcd("gpcd predict run=new_shapes input=new_shapes out=other.csv")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tutorial_takes_own_models_to_tables(gpcd, capsys, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(tmp_path)
    page = ROOT / "docs" / "own-models.md"
    models, check, encoder, model, shell, _ = (code for _, code in blocks(page))
    paths = re.findall(r"Save this as `(\S+)`", page.read_text(encoding="utf-8"))
    for path, code in zip(map(Path, paths), (models, encoder, model), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(code)
    exec(check, {})
    _, graphs, graph_table, nodes, node_table = shell.replace("0,1,2", "0").splitlines()
    gpcd(f"{graphs} trainer.epochs=1 trainer.batch_size=512")
    gpcd(f"{nodes} trainer.epochs=5 samples=2")
    capsys.readouterr()
    gpcd(graph_table)
    gpcd(node_table)
    assert re.search("(?s)mine.*Test accuracy.*sage2", capsys.readouterr().out)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_tutorial_finds_wrong_labels(gpcd):
    names = follow("wrong-labels.md", gpcd)
    assert names["found"] >= 35 and Path("tumours_run/report.html").exists()
    assert names["model"].label_issues_.graph.head(40).isin(names["spoiled"]).sum() >= 35


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.skipif(not os.environ.get("GPCD_MIRROR"), reason="needs data in GPCD_MIRROR")
def test_the_tutorial_measures_a_language_models_labels(gpcd):
    pytest.importorskip("transformers")
    try:
        names = follow("llm-labels.md", gpcd, ("sample(1000", "sample(150"))
    except OSError as error:
        if "huggingface" not in str(error):
            raise
        pytest.skip("needs two models from Hugging Face")
    audit = json.loads(Path("tweets_round/round.json").read_text())["review"]["audit"]
    assert audit["low"] < names["after"] < audit["high"] and names["before"] > 0.6


def test_the_readmes_loss_trains():
    (code,) = (code for language, code in blocks(PAGES[0]) if language == "python")
    exec(code, names := {})
    assert names["logits"].grad[0].sign().tolist() == [-1, -1, 1]


# What must hold after each page's Python examples. The tutorials have tests of their own.
OUTCOMES = {
    "annotators.md": "[*posteriors.idxmax(axis=1)] == truth and annotators.flag[2] == 'spam'",
    "baselines.md": "cc_loss(logits, candidates) > 0",
    "cgi.md": "again.predict(data).labels.equal(result.labels) and len(labels) == 1797",
    "explanations.md": "star.predicted.tolist() == [1] and causes and positive > negative",
    "file-formats.md": "data.x.shape == (3, 3) and data.candidates.tolist() == [[2, 0, 1]]",
    "review.md": "report.figures['answers'] == 10 and not report.queue.graph.isin(asked).any()",
    "gpcd.md": "accuracy > 0.88",
}
TUTORIALS = (
    "README.md",
    "own-graphs.md",
    "wrong-labels.md",
    "llm-labels.md",
    "molecules.md",
    "nodes.md",
    "own-models.md",
    "new-method.md",
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.name not in TUTORIALS], ids=attrgetter("name")
)
def test_python_examples_run(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    code = "".join(code for language, code in blocks(page) if language == "python")
    assert bool(code) == (page.name in OUTCOMES)
    exec(code, names := {})
    assert not code or eval(OUTCOMES[page.name], names)


def commands(page):
    """The page's calls of scripts, as calls of `gpcd`, without comments."""
    shell = "".join(code for language, code in blocks(page) if language == "sh")
    for key, value in re.findall(r'^(\w+)="(.*)"$', shell, re.MULTILINE):
        shell = shell.replace(f"${key} ", f"{value} ").replace(f'{key}="{value}"', "")
    calls = re.findall(r"python scripts/(\w+)\.py([^&#\n]*)", shell.replace("\\\n", ""))
    return [f"gpcd {script}{arguments}" for script, arguments in calls]


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=attrgetter("name"))
def test_training_commands_have_valid_configs(page, gpcd, capsys):
    for command in commands(page):
        if command.split()[1] in ("train", "causal_inference") and "NAME" not in command:
            command = re.sub(r" '?seed=\S+", "", command) + " seed=0"
            if "experiment=" in command:  # it has every method, and each takes a while to compose
                command = re.sub(r"( method=\w+)\S*", r"\1", command)
            methods = " method=cc" * bool(
                re.match(r"gpcd train .*experiment=(table|fair)", command)
            )
            gpcd(f"{command}{methods * (' method=' not in command)} -m dry_run=true")
            assert re.match(r"\d+ runs?: 0 finished", capsys.readouterr().out), command


def test_a_sweep_becomes_a_table(gpcd, capsys):
    train, table, *_ = commands(ROOT / "docs" / "sweeps.md")
    gpcd(f"{train} trainer.epochs=1 trainer.batch_size=512 'encoder.widths=[8]'")
    capsys.readouterr()
    gpcd(table)
    assert re.findall(r"^\| (\w+) .*\(3\)", capsys.readouterr().out, re.M) == ["arma", "cc", "gpcd"]


def test_the_readmes_links_lead_somewhere():
    """Building the site checks those of the manual."""
    links = re.findall(r"\]\((?!https?:)([^)#\s]+)", PAGES[0].read_text(encoding="utf-8"))
    assert len(links) > 5
    assert [link for link in links if not (ROOT / link).exists()] == []


@pytest.mark.parametrize(
    "page", [page for page in PAGES if b"<!-- end -->" in page.read_bytes()], ids=attrgetter("name")
)
def test_the_measured_tables_follow_from_the_stored_results(page):
    script = runpy.run_path(str(ROOT / "docs" / "update_tables.py"))
    text = page.read_text(encoding="utf-8")
    GlobalHydra.instance().clear()
    emptied = script["TABLE"].sub(r"\1", text)
    assert emptied != text
    assert script["updated"](emptied) == text


def public_objects():
    """What the reference shows, with the estimators' methods."""
    for module, names in runpy.run_path(str(ROOT / "docs" / "reference.py"))[
        "documented"
    ]().items():
        for name in sorted(names):
            if callable(found := getattr(importlib.import_module(module), name)):
                yield found
                if name in ("PartialLabelClassifier", "NodeClassifier", "CausalInference"):
                    own = (n for kind in found.__mro__[:2] for n in vars(kind) if n[0] != "_")
                    methods = (getattr(found, n) for n in own if not n.endswith("_request"))
                    yield from (
                        m for m in methods if inspect.isroutine(m) and "sklearn" not in m.__module__
                    )


def test_the_reference_explains_every_parameter():
    pytest.importorskip("mkdocs")
    missing = [
        f"{found.__qualname__}({name})"
        for found in public_objects()
        if inspect.isroutine(found) or "__init__" in vars(found)
        for name in inspect.signature(found).parameters
        if name not in ("self", "task") and f"    {name}: " not in found.__doc__
    ]
    assert missing == []


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_references_examples_run():
    pytest.importorskip("mkdocs")
    runner, parser = doctest.DocTestRunner(), doctest.DocTestParser()
    for found in public_objects():
        names = vars(sys.modules[found.__module__])
        runner.run(parser.get_doctest(found.__doc__ or "", names, found.__qualname__, None, 0))
    assert runner.failures == 0 and runner.tries > 30


def test_help_lists_only_what_can_be_set(gpcd, capsys):
    gpcd("gpcd train dataset=files --help")
    text = capsys.readouterr().out
    assert "dataset.path=(required)" in text and "trainer.epochs=200" in text and "|gpcd|" in text
    assert not re.search(r"_target_|cgi|hydra|\$\{|suggested|search", text)
