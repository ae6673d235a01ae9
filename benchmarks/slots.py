"""How busy 16 slots are over every audit on Banknote, with an adapter that only waits.

A run with one slot shows how many calls of the adapter the audits need, a trace's replays among
them. Only that many count as busy time. So a recording that another worker repeats does not, and
neither does a fit that was prefetched in vain.
"""

import tempfile
from pathlib import Path

from first_run import ROOT, Checkout, Run

SLOTS, WAIT_SECONDS = 16, 20
# The starter's example, after a wait that stands for a fit on a core of its own.
WAITING = """
import time
import example

def synthesize(train, schema, wait, calls, **settings):
    with open(calls, "a") as file:
        file.write(".")
    time.sleep(wait)
    return example.synthesize(train, schema, **settings)
"""
CARD = """
adapter = "waiting.py"
baseline = true
params = {{ wait = {}, calls = '{}' }}
sizes = {{ few = {{ bins = 8 }}, many = {{ bins = 10 }} }}
"""


def run(jobs: int, wait: float) -> tuple[Run, int]:
    """Also returns how often the adapter was called."""
    with tempfile.TemporaryDirectory() as folder:
        checkout, calls = Checkout(ROOT, Path(folder)), Path(folder, "calls")
        checkout.python("-m", "synthgate", "init", ".").wait()
        checkout.write("synthesizers/waiting.py", WAITING)
        checkout.write("synthesizers/waiting.toml", CARD.format(wait, calls))
        pair = "--audit-synthesizer=waiting", "--audit-dataset=banknote"
        done = checkout.pytest(*pair, "--audit-profile=quick", f"--audit-jobs={jobs}")
        return done, calls.stat().st_size


def results(run: Run) -> list[tuple]:
    findings = run.evidence["findings"]
    return [(each["test"], each["verdict"], each.get("measures")) for each in findings]


def measure() -> dict[str, object]:
    (alone, needed), (busy, made) = run(1, 0), run(SLOTS, WAIT_SECONDS)
    return {
        "slots_same_results": results(busy) == results(alone),
        "slots_calls_needed": needed,
        "slots_calls_made": made,
        "slots_s": round(busy.seconds),
        "slots_busy_share": round(WAIT_SECONDS * needed / SLOTS / busy.seconds, 2),
    }
