"""The report in a real browser. It needs Chromium and its driver on the PATH."""

import base64
import json
import shutil

import pytest
from selenium import webdriver

from conftest import MARKUP

DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not DRIVER, reason="chromedriver is not installed")


@pytest.fixture(scope="module")
def browser(audited):
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--disable-dev-shm-usage"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        browser.get((audited.root / "reports" / "report.html").as_uri())
        yield browser


def each(browser, selector, expression="e.textContent"):
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


def test_no_console_error_and_no_request(browser):
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    own = {r["request"]["url"] for r in requests if r["documentURL"] == browser.current_url}
    assert own - {"data:,"} == {browser.current_url}


def test_each_finding_with_a_curve_shows_it(browser, audited):
    widths = dict(each(browser, "section[id]", "[e.id, e.querySelector('svg')?.clientWidth]"))
    drawn = {f["audit"] for f in audited.evidence()["findings"] if {"curves", "strips"} & f.keys()}
    assert {audit for audit, width in widths.items() if width} == drawn
    assert len(drawn) > 10
    text = " ".join(each(browser, "svg text"))
    for label in ("threshold 0.5", "▼ not viable", "N ∝ σ²", "N/d from 50 to 300"):
        assert label in text


def test_users_text_stays_text(browser):
    assert not each(browser, "img, script, iframe")
    assert MARKUP in each(browser, "td")
    assert f"site = {MARKUP}" in each(browser, "td")
    assert MARKUP in each(browser, ".decision h2")[0]


def test_links_lead_within_the_page_and_to_the_trials(browser, audited):
    ids = each(browser, "[id]", "e.id")
    *links, download = each(browser, "a", "e.getAttribute('href')")
    assert len(ids) == len(set(ids))
    assert set(links) <= {f"#{name}" for name in ids}
    trials = base64.b64decode(download.partition(",")[2]).decode("utf-8-sig")
    assert trials.encode() == (audited.root / "reports" / "trials.csv").read_bytes()


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (375, 812)])
def test_the_decision_is_on_the_first_screen_and_nothing_spills_sideways(browser, width, height):
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert max(each(browser, ".decision h3", "e.getBoundingClientRect().bottom")) < height


def test_colour_is_never_the_only_cue_and_it_prints(browser):
    assert all(len(badge.split()) > 1 for badge in each(browser, ".badge"))
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
