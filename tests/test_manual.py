"""The README and the tutorial work as written, and the manual's links land."""

import re

import pandas as pd
import pytest

from manual import ROOT, follow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_tutorial_and_the_readme_go_from_a_csv_file_to_a_verified_release(tmp_path):
    """In one test, so that the two share their fits."""
    tutorial, readme = tmp_path / "tutorial", tmp_path / "readme"
    tutorial.mkdir()
    comparison_and_gate = [1, 0, 1]
    assert follow("docs/tutorial.md", tutorial) == [0, 0, 0, *comparison_and_gate, 0, 0, 0]

    readme.mkdir()
    real = pd.read_csv(tutorial / "fixtures" / "census.csv").rename(columns={"income": "diagnosis"})
    real.to_csv(readme / "patients.csv", index=False)

    def confirm():
        card = readme / "fixtures" / "patients.toml"
        card.write_text(card.read_text().replace("unconfirmed = true", ""))

    assert follow("README.md", readme, section="Your own table", by_hand=confirm) == [0] * 5
    released = pd.read_csv(readme / "synthetic.csv")
    assert (released.shape, list(released.dtypes)) == (real.shape, list(real.dtypes))


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_lands(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
