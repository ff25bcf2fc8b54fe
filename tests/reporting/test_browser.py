"""The report in Chromium, as an expert would use it."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from worded import CLASSES, train

from gpcd.reporting.figures.reliability import reliability

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
NAMES = ['=1+1 "x"', "</script><b>é, 图", "plain"]


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def opened(browser):
    """Opens a run's report at 400 pixels in dark mode, and fails on any error or request."""
    context = browser.new_context(viewport={"width": 400, "height": 800}, color_scheme="dark")
    page, faults = context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r.url)
    )

    def open_report(folder):
        assert command("report", f"run={folder}", "device=cpu", "queue=12") == 0
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
        return page

    yield open_report
    context.close()
    assert faults == []


def write(path, header, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row[0]: row[1:] for row in list(csv.reader(file))[1:]}


def downloaded(page, path):
    with page.expect_download() as download:
        page.keyboard.press("d")
    assert download.value.suggested_filename == "reviewed.csv"
    download.value.save_as(path)
    return read(path)


def test_answers_outlive_a_reload_and_are_final_in_the_next_run(opened, tmp_path):
    data, ids = tmp_path / "data", [f'@{g}, "</script>' for g in range(45)]
    data.mkdir()
    edges = [(name, "hub", n) for g, name in enumerate(ids) for n in range(1 + g % 3 * 2)]
    votes = [
        (name, who, NAMES[(g + (g % 5 == place)) % 3 if who != "<i>dice" else g // 3 % 3])
        for g, name in enumerate(ids)
        for place, who in enumerate(["ann", "bob", "cy", "<i>dice"])
    ]
    write(data / "edges.csv", ["graph", "source", "target"], edges)
    write(data / "labels.csv", ["graph", "annotator", "label"], votes)
    own = "dataset=files", f"dataset.path={data}", f"runs={tmp_path / 'runs'}", "resolve_folds=2"
    page = opened(train(*own))
    assert "Nothing has measured them yet" in page.inner_text("dl")

    page.click("dl a[href='#queue']")
    for key in ("1", "2", "3", "ArrowLeft", "Backspace", "ArrowRight", "/", "p", "Enter"):
        page.keyboard.press(key)
    page.reload()
    shown = page.locator("#queue output").all_text_contents()[:5]
    buttons = [text[2:] for text in page.locator("[data-label]").all_text_contents()]
    assert [text[13:23] for text in shown] == [buttons[0][:10], buttons[1][:10], "", "plain", ""]
    page.click("dl a[href='#queue']")
    answers = downloaded(page, data / "reviewed.csv")
    assert sorted(label for (label,) in answers.values()) == ["'" + NAMES[0], *NAMES[1:]]
    assert all(name.startswith("'@") for name in answers)

    second = train(*own)
    resolved = read(second / "resolved_labels.csv")
    assert all(resolved[name] == [label, "1.0"] for name, (label,) in answers.items())
    page = opened(second)
    assert "3 earlier answers are final" in page.inner_text("dl")
    assert "<i>dice" in page.locator("summary bdi").all_text_contents()
    page.click("dl a[href='#queue']")
    page.keyboard.press("1")
    more = downloaded(page, tmp_path / "more.csv")
    assert len(more) == 4 and answers.items() < more.items()


def test_hostile_words_stay_text_and_dark_mode_is_dark(opened, tmp_path):
    page = opened(train("method=gpcd_plus", f"runs={tmp_path}"))
    assert page.locator("#chooser option").all_text_contents() == CLASSES
    style = "getComputedStyle(document.querySelector('{}')).{}".format
    assert page.evaluate(style("body", "backgroundColor")) == "rgb(23, 25, 28)"
    assert page.evaluate(style(".matrix td", "color")) == "rgb(29, 29, 29)"
    assert "Votes:" not in page.inner_text("#sample")


def test_the_rows_of_a_table_are_not_drawn_as_graphs(opened, tmp_path):
    (data := tmp_path / "data").mkdir()
    write(data / "graphs.csv", ["graph", "size"], [(f"r{g}", g % 3 + g / 99) for g in range(30)])
    votes = [(f"r{g}", "abc"[(g + (g % 4 == n)) % 3]) for g in range(30) for n in range(3)]
    write(data / "labels.csv", ["graph", "label"], votes)
    page = opened(train("dataset=files", f"dataset.path={data}", f"runs={tmp_path / 'runs'}"))
    assert page.locator("#reviewing .card").count() and not page.locator("#reviewing svg").count()


def test_reliability_by_hand():
    confidence, right = np.repeat([0.9, 0.6], 15), np.r_[[True] * 15, [True] * 6, [False] * 9]
    np.testing.assert_allclose(reliability(confidence, right)[:2], [[0.6, 0.9], [0.4, 1.0]])


def test_nodes_are_reviewed_among_their_neighbours(opened, tmp_path):
    data = shutil.copytree(Path(__file__).parents[1] / "stored/0.1.0/nodes", tmp_path / "data")
    quick = "trainer.epochs=3", "samples=2", "train_per_class=5", "validation_size=40"
    own = "dataset=files", f"dataset.path={data}", f"out={tmp_path / 'run'}"
    assert command("causal_inference", *own, *quick) == 0
    page = opened(tmp_path / "run")
    assert page.locator("#queue svg").count() == 12
    page.click("dl a[href='#queue']")
    page.keyboard.press("1")
    ((node, _),) = downloaded(page, data / "reviewed.csv").items()
    assert page.inner_text("#queue .answered b") == f"Node {node}"
    assert (data / "reviewed.csv").read_text(encoding="utf-8-sig").startswith("node,label\n")
