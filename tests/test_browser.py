"""The report in a real browser. It needs Chromium and its driver on the PATH."""

import base64
import json
import os
import shutil

import pytest
from selenium import webdriver

from conftest import MARKUP, once
from short_policy import POLICY, WAIVER, prepare
from synthgate.cli.main import main

DRIVER = shutil.which("chromedriver")
pytestmark = pytest.mark.skipif(not DRIVER, reason="chromedriver is not installed")
SCREENS = {"desktop": (1280, 720), "phone": (390, 844)}
TERMS = "for prediction at ε=3 and δ=1e-05, protecting one row"
STOP = "def test_stop(audit):\n    raise KeyboardInterrupt"
FIRST_SCREENS = {
    "good": ["good on clinic: supported.", f"It may be used {TERMS}", "Loosened by the policy"],
    "poor": ["poor on clinic: refuted.", f"It may not be used {TERMS}", "prediction fails"],
    "excused": ["excused on clinic: waived.", "It is planted.", "Outside ε"],
    "broken": ["broken on clinic: incomplete.", f"It is not cleared {TERMS}", "in an error"],
    "stopped": ["This run did not finish.", "good on clinic: incomplete."],
    "ranking": ["good is recommended on clinic", "poor on clinic: refuted.", "broken on clinic"],
    "history": ["good on clinic: supported."],
    "audited": [f"{MARKUP} on clinic: refuted.", "It may not be used"],
}


@pytest.fixture(scope="module")
def pages(request, audited):
    """By name, a report folder."""
    runs = {name: [name] for name in ("good", "poor", "excused", "broken")}
    runs |= {"ranking": ["poor", "good", "broken"], "stopped": ["good"], "history": ["good"]}

    def run_all(project):
        prepare(project)
        loosened = "thresholds.useful_for_prediction.min_signal = 0.45\n"
        project.configure(POLICY + loosened + WAIVER.format("useful_for_prediction", "excused"))
        project.plant("excused", "diluted", kept=0)
        project.plant("broken", "faulty", fault="quotes a row")
        project.write("audits/test_stop.py", STOP)
        for name, on in runs.items():
            chosen = ("-k", "budget or stop") if name == "stopped" else ("-m", "adoption")
            project.pytest(*chosen, f"--audit-report={name}", on=on)
        history, ranking = (str(project.root / name) for name in ("history", "ranking"))
        assert main(["report", history, "--history", ranking]) == 0

    root = once(request, "pages", run_all).root
    return {name: root / name for name in runs} | {"audited": audited.root / "reports"}


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--disable-dev-shm-usage", "--disable-background-networking"):
        options.add_argument(argument)
    if os.geteuid() == 0:  # Chromium has no sandbox for root
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        yield browser


def show(browser, folder, screen="desktop", media="screen"):
    width, height = SCREENS[screen]
    size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": media})
    browser.get((folder / "report.html").as_uri())


def each(browser, selector, expression="e.textContent"):
    script = f"return [...document.querySelectorAll(arguments[0])].map(e => {expression})"
    return browser.execute_script(script, selector)


def check_first_screen(browser, expected):
    above_the_fold = "e.getBoundingClientRect().top < innerHeight - 20 ? e.innerText : ''"
    text = " ".join(each(browser, "h2, p, li", above_the_fold))
    assert [words for words in expected if words not in text] == []


def check_nothing_is_clipped(browser):
    assert each(browser, "html", "e.scrollWidth <= innerWidth") == [True]
    is_inside = (
        "((a, b) => a.left >= b.left - 3 && a.right <= Math.min(b.right + 3, innerWidth))"
        "(e.getBoundingClientRect(), e.closest('figure').getBoundingClientRect())"
    )
    assert not any(each(browser, "svg, svg text", f"{is_inside} ? '' : e.textContent"))


def check_links(browser):
    ids = each(browser, "[id]", "e.id")
    assert len(ids) == len(set(ids))
    links = each(browser, "a:not([download])", "e.getAttribute('href')")
    assert set(links) <= {f"#{name}" for name in ids}
    assert all(
        each(browser, ".decision:not(.supported) ul:first-of-type li", "!!e.lastElementChild")
    )


def check_print(browser):
    (text,) = each(browser, "body", "e.innerText")
    for words in ("Thresholds and settings", "numpy", "What to run"):
        assert words in text
    assert base64.b64decode(browser.print_page()).startswith(b"%PDF")


def test_each_kind_of_report_on_each_screen_and_in_print(browser, pages):
    for name, expected in FIRST_SCREENS.items():
        print(name)
        for screen in SCREENS:
            show(browser, pages[name], screen)
            check_first_screen(browser, expected)
            check_nothing_is_clipped(browser)
        check_links(browser)
        assert bool(each(browser, "#part-versions")) == (name == "history")
        assert bool(each(browser, ".ranking svg")) == (name == "ranking")
        show(browser, pages[name], media="print")
        check_print(browser)


def test_no_console_error_and_no_request(browser, audited):
    show(browser, audited.root / "reports")
    assert browser.get_log("browser") == []
    events = [json.loads(entry["message"])["message"] for entry in browser.get_log("performance")]
    requests = [e["params"] for e in events if e["method"] == "Network.requestWillBeSent"]
    own = {r["request"]["url"] for r in requests if r["documentURL"] == browser.current_url}
    assert own - {"data:,"} == {browser.current_url}


def test_each_finding_with_a_curve_shows_it(browser, audited):
    show(browser, audited.root / "reports")
    widths = dict(each(browser, "section[id]", "[e.id, e.querySelector('svg')?.clientWidth]"))
    drawn = {f["audit"] for f in audited.evidence()["findings"] if {"curves", "strips"} & f.keys()}
    assert {audit for audit, width in widths.items() if width} == drawn
    assert len(drawn) > 10
    text = " ".join(each(browser, "svg text"))
    for label in ("threshold 0.5", "▼ not viable", "N ∝ σ²"):
        assert label in text


def test_users_text_stays_text_and_colour_is_never_the_only_cue(browser, audited):
    show(browser, audited.root / "reports")
    assert not each(browser, "img, script, iframe")
    assert MARKUP in each(browser, "td")
    assert f"site = {MARKUP}" in each(browser, "td")
    assert all(len(badge.split()) > 1 for badge in each(browser, ".badge"))
    (download,) = each(browser, "a[download]", "e.href")
    trials = base64.b64decode(download.partition(",")[2]).decode("utf-8-sig")
    assert trials.encode() == (audited.root / "reports" / "trials.csv").read_bytes()
