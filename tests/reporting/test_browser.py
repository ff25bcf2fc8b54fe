"""The report in Chromium, as an expert would use it."""

import shutil

import numpy as np
import pytest
from command_line import command
from worded import CLASSES, train

from gpcd.reporting.figures.reliability import reliability

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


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


def test_hostile_words_stay_text_and_dark_mode_is_dark(opened, tmp_path):
    page = opened(train("method=gpcd_plus", f"runs={tmp_path}"))
    assert page.locator("#chooser option").all_text_contents() == CLASSES
    style = "getComputedStyle(document.querySelector('{}')).{}".format
    assert page.evaluate(style("body", "backgroundColor")) == "rgb(23, 25, 28)"
    assert page.evaluate(style(".matrix td", "color")) == "rgb(29, 29, 29)"
    assert "Votes:" not in page.inner_text("#sample")


def test_reliability_by_hand():
    confidence, right = np.repeat([0.9, 0.6], 15), np.r_[[True] * 15, [True] * 6, [False] * 9]
    np.testing.assert_allclose(reliability(confidence, right)[:2], [[0.6, 0.9], [0.4, 1.0]])
