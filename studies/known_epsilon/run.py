"""Traces each synthesizer of generate.py with a plain card, and compares with its true ε.

    python studies/known_epsilon/run.py [--jobs N] [--seed N] [PART OF A NAME ...]

Fits are stored, so a stopped run resumes. It exits 1 if one of the four goals is missed.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

from generate import Case, cases

from synthgate import Audit, claims

TOLERANCE = 0.1  # of the traced ε, relative to the truth
SHARE_CLEARED = 0.9


@dataclass(frozen=True)
class Result:
    case: Case
    true_epsilon: float
    verdict: str
    traced: float | None
    summary: str
    seconds: float

    @property
    def is_accurate(self):
        return self.traced is not None and abs(self.traced / self.true_epsilon - 1) <= TOLERANCE

    @property
    def is_right(self):
        if self.case.is_correct:
            return self.verdict == "pass" and self.is_accurate
        return self.verdict == "fail"

    def __str__(self):
        traced = "none" if self.traced is None else f"{self.traced:.3f}"
        line = (
            f"{self.case.name:<52} true {self.true_epsilon:5.3f}  {self.verdict:<12} "
            f"traced {traced:<6} {self.seconds:4.0f} s"
        )
        return line if self.is_right else f"{line}\n    {self.summary}"


def judge(case):
    with tempfile.TemporaryDirectory() as workspace:
        folder = Path(workspace, "synthesizers")
        folder.mkdir()
        (folder / "generated.py").write_text(case.source, encoding="utf-8")
        (folder / "generated.toml").write_text('adapter = "generated.py"')
        began = time.monotonic()
        with Audit("generated", "banknote", workspace=workspace, jobs=1) as audit:
            finding = audit.judge(claims.noise_trace)
    traced, seconds = finding.measures.get("epsilon_traced"), time.monotonic() - began
    traced = None if traced is None else float(traced)
    return Result(case, case.true_epsilon, str(finding.verdict), traced, finding.summary, seconds)


def judge_all(chosen, jobs):
    """Yields each case's result as it ends."""
    if jobs == 1:
        yield from map(judge, chosen)
        return
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        for future in as_completed([pool.submit(judge, case) for case in chosen]):
            yield future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def goals(results):
    """Yields each goal's figure, and whether it is met."""
    correct = [each for each in results if each.case.is_correct]
    overspent = [each for each in results if not each.case.is_correct]
    missed = sum(each.verdict == "pass" for each in overspent)
    refuted = sum(each.verdict == "fail" for each in correct)
    cleared = [each for each in correct if each.verdict == "pass"]
    accurate = sum(each.is_accurate for each in cleared)
    yield f"Overspent cases that pass: {missed} of {len(overspent)} (goal: none)", not missed
    yield f"Correct cases that fail: {refuted} of {len(correct)} (goal: none)", not refuted
    yield (
        f"Correct cases that pass: {len(cleared)} of {len(correct)} (goal: {SHARE_CLEARED:.0%})",
        len(cleared) >= SHARE_CLEARED * len(correct),
    )
    yield (
        f"Of those, traced within {TOLERANCE:.0%}: {accurate} of {len(cleared)} (goal: all)",
        accurate == len(cleared),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="run the cases whose name contains one of these")
    parser.add_argument("--jobs", type=int, default=1, help="cases to judge at once")
    parser.add_argument("--seed", type=int, default=0, help="the generator's seed")
    options = parser.parse_args()
    every = cases(options.seed)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    for part in options.names:
        if not any(part in case.name for case in every):
            parser.error(f"no case has {part!r} in its name; generate.py lists them")
    chosen = [case for case in every if any(part in case.name for part in options.names or [""])]
    results = []
    for result in judge_all(chosen, options.jobs):
        print(result, flush=True)
        results.append(result)
    figures = dict(goals(results))
    print()
    for figure, is_met in figures.items():
        print(figure if is_met else f"{figure} MISSED")
    return 0 if all(figures.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
