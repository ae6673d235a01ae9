"""A program that uses every public name of the Python API. It runs in the recorded workspace."""

import json

import pandas as pd

import synthgate
from synthgate import Audit, Finding, InputError, Verdict, claims


def stricter(bench, min_signal=0.6):
    return claims.viable_at_ratio(bench, ratio=10, min_signal=min_signal)


def by_decree(bench):
    return Finding(verdict=Verdict.FAIL, summary="By decree.", measures={"figure": 1}, note="mine")


def shown(finding):
    assert isinstance(finding, Finding)
    details = finding.details
    return {
        "verdict": finding.verdict.value,
        "measures": finding.measures,
        "details": {key: details[key] for key in ("claim", "topic", "arguments")},
        "keys": dict.fromkeys(details, True),
        "full_rows": details["subject"]["full_rows"],
        "aucs": [trial["auc"] for trial in details["trials"]],
    }


output = {"claims": {name: getattr(claims, name).__name__ for name in claims.__all__}}
with Audit("by-rows", "clinic", workspace=".", profile="quick", jobs=1) as audit:
    output["by name"] = shown(audit.judge(claims.utility_recovery, epsilons=[0.1, 1, 4]))
    output["wrapped"] = shown(audit.judge(stricter))
    output["own"] = shown(audit.judge(by_decree))
audit = Audit("by-rows", pd.read_csv("fixtures/clinic.csv"), target="outcome", drop=[], public=True)
output["by frame"] = shown(audit.judge(claims.viable_at_ratio, ratio=10))
audit.close()
try:
    synthgate.Audit("no-such-card", "clinic")
except InputError:
    output["bad name"] = "InputError"
print(json.dumps(output))
