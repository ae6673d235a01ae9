"""What reaches the report folder, and what must not."""

import re
from html.parser import HTMLParser

MARKUP = "<img src=x onerror=alert(1)>$a_$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_users_text_stays_text(project):
    table = project.clinic.rename(columns={"noise": MARKUP})
    table.to_csv(project.root / "fixtures" / "clinic.csv", index=False)
    project.plant(MARKUP, "by_rows", f'caveats = ["{MARKUP}"]', needs=400)

    run = project.pytest("-k", "utility_recovery or boundary", on=[MARKUP])

    assert run.returncode == 0, run.stdout
    page = Page(project.root / "reports" / "report.html")
    names = [tag for tag, _ in page.tags]
    assert names.count("svg") == 2
    assert not {"img", "script", "iframe"} & set(names)
    for text in (MARKUP, "threshold 0.5", "▲ viable", "▼ not viable", "Privacy was not audited"):
        assert text in page.text
    ids = [attributes["id"] for _, attributes in page.tags if "id" in attributes]
    assert len(ids) == len(set(ids))
    links = {v for _, attributes in page.tags for k, v in attributes.items() if k.endswith("href")}
    assert links - {"data:,"} <= {f"#{name}" for name in ids}

    recovery = project.evidence()["findings"][0]
    drawn = [s for point in recovery["curves"][0]["series"][0]["points"] for s in point["signals"]]
    assert len(drawn) == sum(trial["role"] == "private" for trial in recovery["trials"])
    splits = {(trial["replicate"], trial["split"]) for trial in recovery["trials"]}
    assert len(splits) == len({split for _, split in splits}) == len(dict(splits))


def test_no_real_value_reaches_the_report_or_the_log(project):
    project.plant("chatty", "faulty", fault="quotes a row")
    project.plant("smuggler", "observing")

    run = project.pytest(
        "-k", "utility_recovery", "-l", "--junitxml=reports/junit.xml", on=["chatty", "smuggler"]
    )

    assert "ValueError: cannot use" in run.stdout
    published = run.stdout + "".join(p.read_text() for p in (project.root / "reports").iterdir())
    for label in {*project.clinic["ward"], *project.clinic["outcome"]}:
        assert label not in published
    # Charts hold thousands of coordinates, some of which equal a value by chance.
    numbers = set(
        re.findall(r"[0-9]+\.[0-9]{5}", re.sub(r"(?s)<svg.*?</svg>|0\.[0-9]{9,}", "", published))
    )
    assert not numbers & {str(abs(value)) for value in project.clinic["marker"]}
