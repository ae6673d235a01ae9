"""Runs a finding's claim again on its recorded trials, with no data and no synthesizer."""

from __future__ import annotations

import math
from collections import defaultdict, deque
from collections.abc import Sequence

from pydantic import TypeAdapter

from .. import claims
from .._bench import Bench, Request, Subject, TrialRecord, identity
from .._plan import Profile
from ..claims._running import run_claim
from .entries import Entry, finding_entry

_COMPARED = ("measures", "checks", "curves", "strips", "panel", "topic")


class _RecordedBench(Bench):
    def __init__(self, finding: Entry) -> None:
        super().__init__(
            TypeAdapter(Subject).validate_python(finding["subject"]),
            TypeAdapter(Profile).validate_python(finding["plan"]),
        )
        self.unused: dict[object, deque[TrialRecord]] = defaultdict(deque)
        for trial in finding["trials"]:
            self.unused[identity(trial)].append(trial)

    def _serve(self, requests: Sequence[Request], crashes_count: bool) -> list[TrialRecord | None]:
        queues = (self.unused[identity(request.heading)] for request in requests)
        return [queue.popleft() if queue else None for queue in queues]


def mismatch(finding: Entry, *, same_version: bool) -> str | None:
    """Another version may word a summary differently."""
    if finding["verdict"] == "error" and not finding.get("arguments"):
        return None  # the audit itself was at fault, before any claim could be judged
    if finding.get("claim") not in claims.__all__:
        return "its claim is not one of synthgate's, so it cannot be recomputed"
    try:
        bench = _RecordedBench(finding)
        judged = run_claim(getattr(claims, finding["claim"]), bench, finding["arguments"])
        again = finding_entry({}, judged)
    except (ArithmeticError, LookupError, TypeError, ValueError) as error:
        return f"its record is incomplete ({type(error).__name__})"
    if judged.measures.get("out_of_time") and not finding["measures"].get("out_of_time"):
        return "a trial that its claim needs is missing"
    if again["verdict"] != finding["verdict"]:
        return f"it says {finding['verdict']}, and its trials give {again['verdict']}"
    if any(bench.unused.values()):
        return "it holds trials that its claim did not ask for"
    for key in (*_COMPARED, *["summary"] * (same_version and finding["claim"] != "contract")):
        if not _agrees(finding.get(key), again.get(key)):
            return f"its trials give other {key}"
    return None


def _agrees(recorded: object, computed: object) -> bool:
    """Later versions may compute more keys, and other machines may round differently."""
    if isinstance(recorded, dict) and isinstance(computed, dict):
        return all(key in computed and _agrees(v, computed[key]) for key, v in recorded.items())
    if isinstance(recorded, list) and isinstance(computed, list):
        return len(recorded) == len(computed) and all(map(_agrees, recorded, computed))
    if isinstance(recorded, float) and isinstance(computed, float):
        return math.isclose(recorded, computed, rel_tol=1e-6, abs_tol=1e-9)
    return recorded == computed
