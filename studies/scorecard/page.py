"""The scorecard as Markdown. Results come from the evidence, and readings from study.toml."""

from dataclasses import dataclass
from pathlib import Path
from statistics import median

import jinja2

from synthgate._model.evidence import Evidence, FindingRecord
from synthgate._model.policy import PRIVACY

# The figure that stands beside each verdict.
FIGURES = {
    "noise_trace": "epsilon_traced",
    "useful_for_prediction": "signal",
    "columns_preserved": "distance",
    "relationships_preserved": "kept",
}
NOT_RUN = "not run"


@dataclass
class Setup:
    name: str
    keys: dict  # its table in study.toml
    evidence: Evidence

    @property
    def library(self) -> str:
        name = self.keys["library"]
        packages = self.evidence.synthesizers[self.name].packages
        version = self.evidence.run.synthgate if name == "synthgate" else packages[name.lower()]
        return f"{name} {version}"

    @property
    def decision(self) -> str:
        return self.evidence.decisions[self.name].decision

    @property
    def seconds(self) -> str:
        trials = (trial for finding in self.evidence.findings for trial in finding.trials)
        times = {t.key: t.seconds for t in trials if t.role == "private" and t.is_plain}
        return f"{median(times.values()):.2g}" if times else NOT_RUN

    def finding(self, audit: str) -> FindingRecord:
        return next(finding for finding in self.evidence.findings if finding.audit == audit)

    def verdict(self, audit: str) -> str:
        finding = self.finding(audit)
        return NOT_RUN if finding.out_of_time else finding.verdict.replace("_", " ")

    def cell(self, audit: str) -> str:
        verdict = self.verdict(audit)
        figure = self.finding(audit).measures.get(FIGURES.get(audit, ""))
        shown = f"**{verdict}**" if verdict == "fail" else verdict
        return shown if figure is None else f"{shown} ({figure:.2f})"

    def having(self, *verdicts: str) -> list[str]:
        return [f.audit for f in self.evidence.findings if self.verdict(f.audit) in verdicts]

    def shown(self, audit: str) -> str:
        """The summary, without the set-up and advice that end it."""
        return self.finding(audit).summary.partition(" It ran ")[0]

    def in_source(self, audit: str) -> str | None:
        """A privacy failure is published only once its cause has been read in the source."""
        read = self.keys.get("source", {}).get(audit)
        if not read and audit in PRIVACY and self.verdict(audit) == "fail":
            raise SystemExit(
                f"Confirm {self.name}'s {audit} in its source, and add it to study.toml."
            )
        return read


def page(study: dict, folder: Path) -> str:
    setups = {
        name: Setup(
            name, keys, Evidence.model_validate_json((folder / name / "evidence.json").read_bytes())
        )
        for name, keys in study["setups"].items()
    }
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    template = templates.get_template("page.md.jinja")
    return template.render(setups=setups, hazards=study["hazards"], privacy=PRIVACY)
