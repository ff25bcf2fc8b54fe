"""The report in Chromium and Firefox, as an expert would use it."""

import csv
import shutil

import numpy as np
import pandas as pd
import pytest
from command_line import command
from worded import CLASSES, train

from gpcd.reporting.figures.reliability import reliability

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)
NAMES = ['=1+1 "x"', "</script><b>é, 图", "plain"]


@pytest.fixture(scope="module", params=["chromium", "firefox-esr"])
def browser(request):
    api = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    with api.sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=path)
        else:
            yield playwright.firefox.launch(executable_path=path, channel="moz-firefox")


@pytest.fixture
def opened(browser):
    """Opens a run's report at 400 pixels in dark mode, and fails on any error or request."""
    emulated = dict.fromkeys(("reduced_motion", "forced_colors", "contrast"), "null")
    emulated["color_scheme"] = "dark" if browser.browser_type.name == "chromium" else "null"
    context = browser.new_context(viewport={"width": 400, "height": 800}, **emulated)
    page, faults = context.new_page(), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: faults.append(dialog.message))
    page.on(
        "request", lambda r: r.url.startswith(("file:", "data:", "blob:")) or faults.append(r.url)
    )

    def open_report(folder):
        if not (folder / "report.html").exists():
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


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))[1:]


def read(path):
    return {row[0]: row[1:] for row in read_rows(path)}


def downloaded(page, path):
    if page.context.browser.browser_type.name != "chromium":  # Firefox reports no download
        page.evaluate("() => { URL.createObjectURL = (file) => ((window.file = file), '#'); }")
        page.evaluate("() => { HTMLAnchorElement.prototype.click = () => {}; }")
        page.keyboard.press("d")
        path.write_text(page.evaluate("file.text()"), encoding="utf-8", newline="")
        return read(path)
    with page.expect_download() as download:
        page.keyboard.press("d")
    assert download.value.suggested_filename == "reviewed.csv"
    download.value.save_as(path)
    return read(path)


def rows_to_label(data, names=NAMES, count=64):
    data.mkdir()
    ids = [f'@{g}, "</script>' for g in range(count)]
    votes = [
        (name, who, names[(g + (g % 3 == place)) % 3 if who != "<i>dice" else g // 3 % 3])
        for g, name in enumerate(ids)
        for place, who in enumerate(["ann", "bob", "<i>dice"])
    ]
    write(data / "labels.csv", ["graph", "annotator", "label"], votes)
    return ids, votes


def resolved(out, *settings):
    assert command("resolve", f"out={out}", *settings) == 0
    return out


def held_to_the_files(page, folder):
    labels, status = (pd.read_csv(folder / f"{n}.csv") for n in ("resolved_labels", "item_status"))
    voted, issues = status.votes > 0, pd.read_csv(folder / "label_issues.csv")
    assert (labels.confidence == status.confidence).all()
    expected = {
        name: (status.status == name).sum()
        for name in ("answered", "settled", "needs_vote", "no_votes")
    } | {
        "confidence": f"{labels.confidence[voted].mean():.1%}",
        "voted": voted.sum(),
        "suspects": (issues.given != issues.suggested).sum(),
        "overruled": None,  # which ties hide from label_issues.csv
        "flagged": pd.read_csv(folder / "annotators.csv").flag.notna().sum(),
    }
    for name, key in (("changes", "changed"), ("doubted_edges", "doubted")):
        expected[key] = len(read_rows(path)) if (path := folder / f"{name}.csv").exists() else None
    shown = dict(
        page.evaluate(
            "[...document.querySelectorAll('[data-figure]')]"
            ".map(e => [e.dataset.figure, e.textContent])"
        )
    )
    assert int(shown.pop("overruled")) >= expected["suspects"]
    assert len(shown) > 4 and shown == {name: f"{expected[name]}" for name in shown}
    queue = [name.lstrip("'") for name in read(folder / "review_queue.csv")]
    cards = [
        text.partition(" ")[2] for text in page.locator("#queue .card > p > b").all_text_contents()
    ]
    assert cards == queue[: len(cards)] and cards
    assert not read(folder / "review_queue.csv").keys() & read(folder / "audit_sample.csv").keys()


@pytest.mark.parametrize("unit", ["graph", "node"])
def test_three_rounds_lose_no_answer(opened, unit, tmp_path):
    ids, votes = rows_to_label(data := tmp_path / "data")
    if unit == "graph":
        edges = [(name, "hub", n) for g, name in enumerate(ids) for n in range(1 + g % 4 * 2)]
        write(data / "edges.csv", ["graph", "source", "target"], edges)
    else:
        write(data / "edges.csv", ["source", "target"], zip(ids, ids[4:], strict=False))
        write(data / "labels.csv", ["node", "annotator", "label"], votes)
    folder, own = tmp_path / "run", ("dataset=files", f"dataset.path={data}", "committee=[cheap]")
    assert command("train", *own, f"out={folder}") == 0
    given = {}
    for number in range(3):
        page = opened(folder)
        held_to_the_files(page, folder)
        assert page.locator("#queue svg").count() == page.locator("#queue .card").count()
        page.click("dl a[href='#queue']")
        for key in "12":
            page.keyboard.press(key)
        assert "2 not yet downloaded" in page.inner_text("#progress")
        if number == 2:  # correct an earlier answer
            page.click("dl a[href='#earlier']")
            page.keyboard.press("3")
        answers = downloaded(page, file := tmp_path / f"reviewed{number}.csv")
        assert "Nothing waits" in page.inner_text("#progress")
        assert len(answers) == 2 * (number + 1) and sum(given[k] != answers[k] for k in given) == (
            number == 2
        )
        if number == 1:  # as a spreadsheet saves it
            pd.read_csv(file).to_csv(
                file, sep=";", index=False, encoding="utf-16", lineterminator="\r\n"
            )
        before = {path: path.read_bytes() for path in folder.iterdir() if path.is_file()}
        given, folder = (
            answers,
            resolved(tmp_path / f"round{number}", f"run={folder}", f"reviewed={file}"),
        )
        assert all(path.read_bytes() == content for path, content in before.items())
        labels = read(folder / "resolved_labels.csv")
        assert all(labels[name] == [label, "1.0"] for name, (label,) in answers.items())


def test_keys_undo_the_list_and_a_reload(opened, tmp_path):
    rows_to_label(data := tmp_path / "data", ["0", "1", "2"])
    page = opened(resolved(tmp_path / "one", f"votes={data / 'labels.csv'}"))

    def shown():
        return [text[13:] for text in page.locator("#queue output").all_text_contents()[:4]]

    page.click("dl a[href='#queue']")
    for key in ("0", "1", "Backspace", "2"):
        page.keyboard.press(key)
    page.keyboard.down("1")
    page.keyboard.down("1")  # held
    page.keyboard.up("1")
    assert shown() == ["0", "2", "1", ""]
    page.reload()
    page.evaluate("document.querySelector('.current').scrollIntoView({block: 'center'})")
    page.evaluate("document.querySelector('#classes button').click()")
    assert shown() == ["0", "2", "1", "0"] and not page.locator("#sample .answered").count()
    page.evaluate("scrollTo(0, 0); document.querySelector('#classes button').click()")
    assert page.locator(".answered").count() == 4

    page = opened(resolved(tmp_path / "two", f"votes={data / 'labels.csv'}"))
    assert not page.locator(".answered").count()


def test_a_class_is_found_by_name(opened, tmp_path):
    names = [f"Billing and payments, or else / {end}" for end in ("Refund", "Invoice", "Payroll")]
    rows_to_label(data := tmp_path / "data", names)
    page = opened(resolved(tmp_path / "one", f"votes={data / 'labels.csv'}"))
    page.click("dl a[href='#queue']")
    for key in ("/", *"bill", "Enter"):
        page.keyboard.press(key)
    assert "3 classes match" in page.inner_text("#progress")
    page.fill("#chooser", "roll")
    for key in ("Enter", "/", "Escape", "1"):
        page.keyboard.press(key)
    shown = page.locator("#queue output").all_text_contents()[:2]
    assert shown == [f"Your answer: {names[2]}", f"Your answer: {names[1]}"]


@chromium_only
def test_hostile_words_stay_text_and_dark_mode_is_dark(opened, tmp_path):
    page = opened(train("method=gpcd_plus", f"runs={tmp_path}"))
    assert page.locator("#names option").all_text_contents() == CLASSES
    style = "getComputedStyle(document.querySelector('{}')).{}".format
    assert page.evaluate(style("body", "backgroundColor")) == "rgb(23, 25, 28)"
    assert page.evaluate(style(".matrix td", "color")) == "rgb(29, 29, 29)"
    assert "Votes:" not in page.inner_text("#sample")


@chromium_only
def test_the_rows_of_a_table_are_not_drawn_as_graphs(opened, tmp_path):
    (data := tmp_path / "data").mkdir()
    write(data / "graphs.csv", ["graph", "size"], [(f"r{g}", g % 3 + g / 99) for g in range(30)])
    votes = [(f"r{g}", "abc"[(g + (g % 4 == n)) % 3]) for g in range(30) for n in range(3)]
    write(data / "labels.csv", ["graph", "label"], votes)
    own = "dataset=files", f"dataset.path={data}", "committee=[cheap]"
    page = opened(train(*own, f"runs={tmp_path / 'runs'}"))
    assert "size: " in page.inner_text("#queue .card")
    assert page.locator("#reviewing .card").count() and not page.locator("#reviewing svg").count()


def test_reliability_by_hand():
    confidence, right = np.repeat([0.9, 0.6], 15), np.r_[[True] * 15, [True] * 6, [False] * 9]
    np.testing.assert_allclose(reliability(confidence, right)[:2], [[0.6, 0.9], [0.4, 1.0]])
