"""Carries out a plan with little waiting: the order of pairs, prefetching, and what is not needed.

To prefetch an audit, its built-in claim runs in a thread and in idle slots, and its finding is
thrown away. Its test then finds the trials in the store, and the runner hands it each failure that
the store does not keep. So no verdict depends on the order.
"""

from __future__ import annotations

import contextlib
import hashlib
import math
from collections.abc import Collection, Iterable
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from ..claims.catalogue import builtin_claims, declarations
from ..decision.reasons import is_about_privacy
from ..engine.runner import Runner, Work
from ..errors import InputError
from ..folders import starter_folder
from ..measures.classifiers import XGBOOST, auc_of, chance_for
from ..measures.pairs import PAIRS
from ..model.bench import Bench, FitFailed, OutOfTime
from ..model.evidence import AFTER_A_LEAK, AFTER_A_PASS
from ..model.finding import Finding, Heading, State, Verdict
from ..model.plan import Point
from ..model.policy import FOR_USE, UNLESS_PASSED
from ..model.run_plan import Plan
from ..stats.judging import run_claim
from ..stats.signals import signal_of
from .failures import leaks_of
from .progress import ProgressDisplay
from .selection import Pair
from .session import Session

_USUAL_RUNS = 45  # of the adapter, for a decision that the trace supports


class Schedule:
    """Call `stop_prefetching` before the session is closed."""

    def __init__(self, session: Session, plan: Plan) -> None:
        self._session, self._plan = session, plan
        self.pairs = [Pair(*planned.pair) for planned in plan.pairs if planned.audits]  # in order
        self._leaking: set[tuple[str, str]] = set()
        self._prefetching = contextlib.ExitStack()

    def put_the_likeliest_first(self, progress: ProgressDisplay) -> None:
        """Makes a pilot run of each pair, so that a time budget goes to the one that may win."""
        compute, utility = self._session.compute, {}
        profiles = {
            pair: profile
            for pair in self.pairs
            for audit, profile in self._plan.of(pair).audits.items()
            if any(audit in audits for audits in FOR_USE.values())
        }
        for pair, profile in profiles.items():
            compute.allot_time(len(profiles))
            progress.begin(f"a first fit of {pair.synthesizer}")
            try:
                pilot = pilot_run(self._session.bench(pair, profile), compute.runner.slots())
            except InputError:  # its audits will report that
                continue
            finally:
                progress.end()
            utility[pair] = pilot.utility
            if pilot.sentence:
                progress.say(pilot.sentence)
        datasets = [planned.dataset for planned in self._plan.pairs]
        self.pairs.sort(key=lambda p: (datasets.index(p.dataset), -utility.get(p, -math.inf)))

    def begin(self, pair: Pair, later: Collection[Heading]) -> None:
        """Gives the pair its share of the time, and prefetches for its audits that come `later`.

        Only for those whose fits are known: the required ones, which count on the policy's terms
        alone, and those in the starter's own files. Any other test may choose its own terms, and a
        wrong guess would hold a slot for a whole fit.
        """
        self.stop_prefetching()
        compute = self._session.compute
        compute.allot_time(len(self.pairs) - self.pairs.index(pair))
        if pair in self._leaking or not compute.has_spare_slots:
            return
        planned = self._plan.of(pair)
        needed = {each.audit: each for each in later if not self._excused_by(each)}
        known = [audit for audit in planned.required if audit in needed]
        # A GPU fits one setting's replicates together, and many audits at once would split them up.
        if needed and self._session.environment(pair.synthesizer).device == "cpu":
            starter = _hashes_of_starter_audits()
            known += [audit for audit, each in needed.items() if each.audit_file_hash in starter]
        works = [
            partial(self._claim_ahead, pair, planned.audits[audit], audit)
            for audit in dict.fromkeys(known)
            # The gate needs its predecessor, which only `Session.judge` gives it.
            if (declared := declarations().get(audit)) and not declared.compares_versions
        ]
        self._prefetching.enter_context(compute.runner.prefetching(*works))

    def stop_prefetching(self) -> None:
        self._prefetching.close()

    def note(self, findings: Iterable[Finding]) -> None:
        """Ends a pair at its first privacy failure, if the run does only what a decision needs."""
        for finding in findings:
            if self._may_skip and finding.state is State.FAIL and is_about_privacy(finding):
                self._leaking.add(finding.pair)
                self.stop_prefetching()

    def reason_to_skip(self, heading: Heading) -> str | None:
        """Says why the audit need not run, if it need not."""
        if heading.pair in self._leaking:
            return AFTER_A_LEAK
        if name := self._excused_by(heading):
            # Its trials are stored. Under pytest-xdist another process may have had its test.
            finding = self._session.judge(
                Pair(*heading.pair), heading.profile, builtin_claims()[name], {}
            )
            if finding.verdict is Verdict.PASS:
                return AFTER_A_PASS[name]
        return None

    @property
    def _may_skip(self) -> bool:
        return self._plan.decides and not self._session.options.all

    def _excused_by(self, heading: Heading) -> str | None:
        """Names the audit whose pass would make this one unnecessary."""
        session, name = self._session, heading.synthesizer
        if not self._may_skip or heading.waiver or heading.audit in session.policy.also_require:
            return None
        leaks = leaks_of(session.root, name, session.synthesizers[name])
        if any(leak.audit == heading.audit for leak in leaks):
            return None
        required = self._plan.of(heading.pair).required
        return next((a for a in required if heading.audit in UNLESS_PASSED.get(a, ())), None)

    def _claim_ahead(self, pair: Pair, profile: str, audit: str, runner: Runner) -> Work:
        session, claim = self._session, builtin_claims()[audit]
        bench = session.bench(pair, profile, runner=runner)
        return partial(run_claim, claim, bench, session.under_policy(pair, claim, {}, audit))


def _hashes_of_starter_audits() -> set[str]:
    """Each test in these files asks for the claim of its own name, with no arguments."""
    files = starter_folder().glob("audits/test_*.py")
    return {hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


class Pilot(NamedTuple):
    """One fit on the real table, before any audit: is it useful, and how long will this take?"""

    utility: float  # higher is better
    sentence: str


def pilot_run(bench: Bench, slots: int) -> Pilot:
    """Runs the first replicate of the utility audits, which then find it in the store."""
    subject = bench.subject
    fit, real = (Point(epsilon, subject.full_rows) for epsilon in (subject.planned.epsilon, None))
    predicts = subject.planned.utility.keys() >= {*FOR_USE["prediction"]}
    nothing = Pilot(-math.inf, "")  # an audit will say why
    if subject.full_rows < subject.min_rows:
        return nothing
    try:
        points, measure = ([fit, real], XGBOOST) if predicts else ([fit], PAIRS)
        trials = bench.run([(point, 0) for point in points], (measure,))
    except (FitFailed, OutOfTime):
        return nothing
    if (trial := trials[fit, 0]).status != "ok":
        return nothing
    if predicts:
        utility = signal_of(auc_of(trial), auc_of(trials[real, 0]), chance_for(subject.target))
    else:
        utility = PAIRS.of(trial)["kept"]
    whole = timedelta(seconds=math.ceil(_USUAL_RUNS * trial.seconds / min(slots, 2)))
    return Pilot(
        utility,
        f"{subject}: a first fit took {trial.seconds:.1f} s, and kept {utility:z.0%} of the "
        f"{'signal' if predicts else 'dependence'}. A decision takes about "
        f"{_USUAL_RUNS} fits, so up to {whole}; less if this one had to compile.",
    )
