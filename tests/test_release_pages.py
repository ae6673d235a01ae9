"""The datasheet, the officer's section and the owner's page in a real browser."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from test_datasheet import described_project

from browsing import (
    SCREENS,
    check_first_screen,
    check_nothing_is_clipped,
    each,
    printed_pages,
    show,
    split_numbers,
    text_of,
)
from conftest import MARKUP
from short_policy import prepare
from synthgate import claims
from synthgate.session.selection import Pair

LONG = "a_name_that_goes_on_" * 3
CELLS = "[...e.cells].map(cell => cell.textContent.trim())"


def check_readable(browser):
    """Nothing runs off the page or its card, no word is squeezed, and users' text stays text."""
    check_nothing_is_clipped(browser)
    assert not any(each(browser, ".card", "e.scrollWidth > e.clientWidth + 1 ? e.innerText : ''"))
    assert min(each(browser, "tbody th", "e.offsetWidth")) > 60
    assert not each(browser, "img, script, iframe, b")


def test_the_datasheet_on_each_screen_and_in_print(browser, request):
    page = described_project(request).root / "out.csv.html"
    for screen in SCREENS:
        show(browser, page, screen)
        check_first_screen(browser, [f"Stays {MARKUP}", "Owner: Office"])
        check_first_screen(browser, ["It may be used for", "It is not cleared for"])
        check_readable(browser)
        assert min(each(browser, ".limits td:last-child", "e.offsetWidth")) > 300
        assert all(width > 200 for width in each(browser, ".gauge .track", "e.clientWidth"))
        assert each(browser, ".dictionary tbody tr", CELLS)[0] == [
            *("marker", f"Serum {MARKUP}", "number", "-5 to 8 (<b>mg</b>/dL)")
        ]
    assert not each(browser, "a")
    show(browser, page, media="print")
    assert split_numbers(browser) == []
    assert printed_pages(browser) <= 3


def test_the_officers_table_of_risks_on_each_screen(browser, project):
    prepare(project)
    project.pytest("-k", "budget or useful or reidentification", on=["good"])
    for screen in SCREENS:
        show(browser, project.root / "reports", screen)
        check_nothing_is_clipped(browser)
    for _, outside, _, inside in each(browser, ".risks tbody tr", CELLS):
        assert all("% to " in cell and cell.endswith("tries)") for cell in (outside, inside))
    assert "audited runs, and not on a released file" in text_of(browser, ".risks")


@pytest.fixture
def owners_page(project, stays):
    """Gives a way to audit a damaged copy of `stays`, which also has awkward names."""
    kinds = np.resize([MARKUP, LONG, "plain"], len(stays.frame))
    frame = stays.frame.assign(**{MARKUP: kinds, LONG: stays.frame["lab"] > 50})
    frame.to_csv(project.root / "fixtures/stays.csv", index=False)
    card = 'path = "stays.csv"\ntarget = "outcome"\ncolumns.age.units = "<b>years</b>"'
    project.write("fixtures/stays.toml", card)

    def audited(damage, *audits):
        session = project.session()
        for claim in audits or (claims.columns_preserved, claims.relationships_preserved):
            session.judge(Pair(stays("mine", damage), "stays"), "quick", claim, {})
        return project.root / "private/mine-on-stays.html"

    return audited


def marked(browser, kind):
    return each(browser, f".missed.{kind} h3")


def test_a_pass_marks_nothing_and_has_a_table_1(browser, owners_page, stays):
    show(browser, owners_page("none"))
    assert each(browser, ".badge") == ["✓ pass"] * 2
    assert not each(browser, ".missed, .remedies")
    assert each(browser, "h2")[-3:] == ["Table 1", "Columns, worst first", "The worst pairs"]
    lines = {
        rows[0][0].split()[0]: rows[1:]
        for rows in each(browser, "#table-one tbody", f"[...e.rows].map(e => {CELLS})")
    }
    lab = stays.frame["lab"]
    low, high = lab.quantile([0.25, 0.75])
    assert [line[:2] for line in lines["lab"]] == [
        ["mean (SD)", f"{lab.mean():.4g} ({lab.std():.4g})"],
        ["median [Q1, Q3]", f"{lab.median():.4g} [{low:.4g}, {high:.4g}]"],
        ["(missing)", f"{lab.isna().sum()} ({lab.isna().mean():.1%})"],
    ]
    assert list(lines)[: stays.frame.shape[1]] == list(stays.frame)
    assert "age (<b>years</b>)" in text_of(browser, "#table-one")


def lines_for(browser, kind):
    """Returns the lines that are proposed for the first that is marked, as a card's keys."""
    texts = each(browser, f".missed.{kind}", "[...e.querySelectorAll('pre')].map(e => e.innerText)")
    return [tomllib.loads(text) for text in texts[0] if "CODE" not in text]


def test_a_failed_column_comes_first_with_a_line_that_mends_it(browser, owners_page, project):
    show(browser, owners_page("between steps", claims.columns_preserved))
    assert marked(browser, "column") == each(browser, "h3")[:1] == ["y"]
    assert each(browser, "#table-one th:has(.badge)", "e.innerText.trim()") == ["y ✗ fails"]
    assert lines_for(browser, "column") == [{"step": 10}, {"drop": ["y"]}]
    assert "Nothing is marked for relationships_preserved" in text_of(browser, "#verdicts")

    card = project.root / "fixtures/stays.toml"
    card.write_text(f"{card.read_text()}\ncolumns.y.{each(browser, '.missed pre')[0]}")
    show(browser, owners_page("between steps", claims.columns_preserved))
    assert each(browser, ".badge") == ["✓ pass"]


def test_a_failed_pair_comes_first_with_its_lines(browser, owners_page):
    show(browser, owners_page("one link"))
    assert each(browser, "h2")[0] == "Pairs that miss a limit"
    assert marked(browser, "of-pair") == each(browser, "h3")[:1] == ["x and y"]
    assert not marked(browser, "column")
    assert each(browser, ".missed .off")
    assert lines_for(browser, "of-pair") == [{"rules": ["not (y < x)"]}, {"drop": ["x"]}]


def test_the_page_keeps_the_marks_of_both_audits_on_each_screen_and_in_print(browser, owners_page):
    page = owners_page("blank")
    for screen in SCREENS:
        show(browser, page, screen)
        check_first_screen(browser, ["for you alone", "✗ fail"])
        check_readable(browser)
    assert marked(browser, "column") == ["lab"]
    assert all("lab" in pair for pair in marked(browser, "of-pair"))
    assert each(browser, "h2")[:2] == ["Columns that miss a limit", "Pairs that miss a limit"]
    show(browser, page, media="print")
    check_readable(browser)


def test_a_pair_shows_a_rare_outcome_that_is_off(browser, project):
    rng = np.random.default_rng(0)
    frail = rng.random(6000) < 0.2
    died = np.where(rng.random(6000) < 0.1 * frail, "died", "lived")
    pd.DataFrame({"frail": frail, "fate": died}).to_csv(
        project.root / "fixtures/t.csv", index=False
    )
    project.write("fixtures/t.toml", 'path = "t.csv"')
    shutil.copy(Path(__file__).parent / "planted/unlinking.py", project.root / "synthesizers")
    project.write("synthesizers/mine.toml", 'adapter = "unlinking.py"\nparams.shuffled = ["fate"]')
    project.judge("mine", claims.relationships_preserved, dataset="t")
    show(browser, project.root / "private/mine-on-t.html")
    assert marked(browser, "of-pair") == ["frail and fate"]
    cells = each(browser, ".missed .off[data-heading=died] :first-child")
    assert cells == ["0.0% →", f"{np.mean(died[frail] == 'died'):.1%} →"]

    project.judge("mine", claims.relationships_preserved, dataset="t", max_rate_error=0.45)
    show(browser, project.root / "private/mine-on-t.html")
    assert each(browser, ".off") == []
