"""The assessment's page in a real browser."""

import pandas as pd
import pytest
from test_assess import CARD, FRESH, HELD_OUT, REAL, write_assessment

import synthgate
from browsing import (
    SCREENS,
    check_first_screen,
    check_nothing_is_clipped,
    each,
    printed_pages,
    show,
)
from conftest import MARKUP

RED = "rgb(143, 29, 22)"


def page_of(file, tmp_path, holdout=None):
    keys = {"report": tmp_path / "scored", "workspace": tmp_path, **CARD}
    return synthgate.assess(file, REAL, holdout=holdout, **keys).path


def table_under(browser, heading):
    """By row, the text of each cell by its heading."""
    cells = "Object.fromEntries([...e.cells].slice(1).map(c => [c.dataset.heading, c.textContent]))"
    return dict(each(browser, f"#{heading} + * tbody tr", f"[e.cells[0].textContent, {cells}]"))


@pytest.mark.parametrize("holdout", [None, HELD_OUT])
def test_a_copy_opens_with_its_leak_in_red(browser, tmp_path, holdout):
    page = page_of(REAL, tmp_path, holdout)
    for screen in SCREENS:
        show(browser, page, screen)
        check_first_screen(browser, ["Risk: high", "Equal rows: 100%", "nothing about ε"])
        lines = each(browser, ".answer", "[e.innerText, getComputedStyle(e).backgroundColor]")
        assert (lines[0][0][:10], lines[0][1]) == ("Risk: high", RED)


def test_a_clean_file_is_not_red(browser, tmp_path):
    show(browser, page_of(FRESH, tmp_path, HELD_OUT))
    assert each(browser, ".leak, .missed") == []


def test_each_poor_column_and_pair_is_marked_with_its_plain_figures(browser, tmp_path):
    file = REAL.assign(marker=REAL["marker"][::-1].array + 1, noise=REAL["noise"] + 0.03)
    file["ward"] = pd.concat([REAL["ward"][:1200], pd.Series(["Zinnia"] * 300)]).array
    page = page_of(file, tmp_path)
    for screen in SCREENS:
        show(browser, page, screen)
        check_nothing_is_clipped(browser)
        assert all(each(browser, ".missed", "e.checkVisibility()"))
    assert set(each(browser, ".missed", "getComputedStyle(e).color")) == {RED}
    assert set(each(browser, "#columns + * .is-fail th")) == {"marker", "ward"}
    columns = table_under(browser, "columns")
    assert list(columns)[2:] == ["noise", "age", "outcome"]
    assert columns["ward"]["Invented or unreadable"] == "✗ 20%"
    assert columns["noise"]["Mean"].startswith("0% plain 3.")
    assert table_under(browser, "pairs")["marker and outcome"]["Link kept"].startswith("✗")
    assert "k-marginal score is" in each(browser, "#accuracy + *")[0]


def test_a_hostile_name_stays_text_on_each_screen_and_in_print(browser, project):
    page = write_assessment(project)
    for screen in SCREENS:
        show(browser, page, screen)
        check_nothing_is_clipped(browser)
    assert MARKUP in table_under(browser, "columns")
    assert not each(browser, "img, script, iframe, a")
    assert each(browser, ".checks tr:first-child .result") == ["✗ fail", "✗ fail"]
    show(browser, page, media="print")
    assert each(browser, "html", "e.scrollWidth <= innerWidth") == [True]
    assert 1 <= printed_pages(browser) <= 4
