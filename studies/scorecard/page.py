"""The scorecard as Markdown, with its picture. Readings of the source come from study.toml."""

from dataclasses import dataclass
from pathlib import Path

import jinja2
from matplotlib.figure import Figure
from results import leaks, tables_of

from synthgate.model.policy import PRIVACY

_UNBOUNDED = 40  # where the picture puts a leak around the noise
_NIST_TABLE, _NIST_POINTS = "nist-demographic", 5  # a larger difference needs an explanation


@dataclass
class Row:
    """One set-up on one table."""

    name: str
    table: str
    plan: dict  # its table in study.toml
    result: dict

    def figure(self, audit: str) -> float | None:
        return self.result["findings"].get(audit, {}).get("figure")

    def cell(self, audit: str) -> str:
        if audit not in self.result["findings"]:
            return "–"
        verdict, figure = self.result["findings"][audit]["verdict"], self.figure(audit)
        shown = f"**{verdict}**" if verdict == "fail" else verdict
        return shown if figure is None else f"{shown} ({figure:.2f})"

    @property
    def problems(self) -> dict[str, dict]:
        return {
            audit: found
            for audit, found in self.result["findings"].items()
            if found["verdict"] not in ("pass", "withdrawn")
        }

    @property
    def has_withdrawn_verdict(self) -> bool:
        """Tells whether results.json marks a verdict as our fault. A new run replaces the mark."""
        return any(found["verdict"] == "withdrawn" for found in self.result["findings"].values())

    @property
    def leaks(self) -> bool:
        return leaks(self.result)

    @property
    def made_by(self) -> str:
        code = self.result["code"]
        return self.result["synthgate"] + (f" (`{code}`)" if code else "")

    @property
    def k_marginal(self) -> int | None:
        score = self.result["findings"].get("relationships_preserved", {}).get("k_marginal")
        return score if self.table == _NIST_TABLE else None

    @property
    def difference_from_nist(self) -> str | None:
        nist = self.plan.get("nist")
        if not nist or abs(self.k_marginal - nist["score"]) <= _NIST_POINTS:
            return None
        if "difference" not in nist:
            raise SystemExit(
                f"{self.name} scores {self.k_marginal}, and {nist['score']} in NIST's archive. "
                "Find out why, and add nist.difference to study.toml."
            )
        return nist["difference"]

    @property
    def is_bypassed(self) -> bool:
        return self.problems.get("noise_trace", {}).get("outcome") == "bypass"

    @property
    def traced(self) -> str:
        if self.is_bypassed:
            return "no bound" if self.problems["noise_trace"]["verdict"] == "fail" else "unknown"
        return f"{self.figure('noise_trace'):.2f}" if self.figure("noise_trace") else "unknown"

    @property
    def signal(self) -> float | None:
        return self.figure("useful_for_prediction") or self.result.get("one_signal")

    @property
    def decision(self) -> str:
        by_use = self.result["by_use"]
        if self.leaks or (len(by_use) > 1 and len(set(by_use.values())) == 1):
            return self.result["decision"]
        is_close = any(found["verdict"] == "inconclusive" for found in self.problems.values())
        words = {"incomplete": "on the threshold"} if is_close else {}
        return ", ".join(f"{words.get(each, each)} for {use}" for use, each in by_use.items())

    def in_source(self, audit: str) -> str | None:
        """A privacy failure is published only once its cause has been read in the source."""
        read = self.plan.get("source", {}).get(audit)
        if not read and audit in PRIVACY and self.problems[audit]["verdict"] == "fail":
            raise SystemExit(
                f"Confirm {self.name}'s {audit} in its source, and add it to study.toml."
            )
        return read


def write_page(study: dict, results: dict[str, dict[str, dict]], docs: Path) -> None:
    rows = [
        Row(name, table, plan, result)
        for name, plan in study["setups"].items()
        for table, result in results.get(name, {}).items()
    ]
    rows.sort(key=lambda row: row.leaks)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    refuted = {row.name for row in rows if row.leaks and row.table in tables_of(study, row.name)}
    not_run = {
        name: missing
        for name in study["setups"]
        if name not in refuted
        and (missing := [t for t in tables_of(study, name) if t not in results.get(name, {})])
    }
    text = templates.get_template("page.md.jinja").render(rows=rows, not_run=not_run)
    (docs / "scorecard.md").write_text(text, encoding="utf-8")
    on_adult = [row for row in rows if row.table == study["tables"][0] and row.signal is not None]
    picture([row for row in on_adult if row.traced != "unknown"]).savefig(
        docs / "scorecard.png", dpi=110
    )


def picture(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(7.5, 4.2), layout="constrained")
    axes, label_above = figure.subplots(), {}
    for row in sorted(rows, key=lambda row: -row.signal):
        epsilon = _UNBOUNDED if row.is_bypassed else row.figure("noise_trace")
        colour, marker = ("#a12a22", "x") if row.leaks else ("#1a6b3c", "o")
        axes.plot(epsilon, row.signal, marker, color=colour)
        # Names in one column keep their distance.
        column = round(epsilon)
        height = label_above[column] = min(row.signal, label_above.get(column, 2) - 0.05)
        behind = {"color": "white", "pad": 0}
        axes.text(epsilon * 1.2, height, row.name, va="center", color=colour, bbox=behind)
    axes.axvline(0.95, color="grey", linestyle="--", linewidth=0.8)
    axes.axhline(0.5, color="grey", linestyle="--", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.5, 5 * _UNBOUNDED), ylim=(-0.2, 1.05))
    axes.set_xticks(
        [0.95, 3, 10, _UNBOUNDED], ["0.95\nas asked", "3", "10", "rows bypass\nthe noise"]
    )
    axes.minorticks_off()
    axes.set(xlabel="ε that was traced", ylabel="Signal kept (0.5 is needed)")
    axes.set_title("On Adult: ● passes on privacy, ✕ is refuted on privacy")
    axes.spines[["top", "right"]].set_visible(False)
    return figure
