"""The scorecard as Markdown. Results come from the evidence, and readings from study.toml."""

from dataclasses import dataclass
from pathlib import Path

import jinja2

from synthgate.model.policy import PRIVACY


@dataclass
class Setup:
    name: str
    plan: dict  # its table in study.toml
    result: dict

    def verdict(self, audit: str) -> str:
        return self.result["findings"][audit]["verdict"]

    def cell(self, audit: str) -> str:
        verdict = self.verdict(audit)
        figure = self.result["findings"][audit].get("figure")
        shown = f"**{verdict}**" if verdict == "fail" else verdict
        return shown if figure is None else f"{shown} ({figure:.2f})"

    def having(self, *verdicts: str) -> list[str]:
        return [audit for audit in self.result["findings"] if self.verdict(audit) in verdicts]

    def in_source(self, audit: str) -> str | None:
        """A privacy failure is published only once its cause has been read in the source."""
        read = self.plan.get("source", {}).get(audit)
        if not read and audit in PRIVACY and self.verdict(audit) == "fail":
            raise SystemExit(
                f"Confirm {self.name}'s {audit} in its source, and add it to study.toml."
            )
        return read


def page(study: dict, results: dict[str, dict]) -> str:
    setups = {name: Setup(name, plan, results[name]) for name, plan in study["setups"].items()}
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    template = templates.get_template("page.md.jinja")
    return template.render(setups=setups, hazards=study["hazards"], privacy=PRIVACY)
