"""Verdicts and audits in words that need no knowledge of differential privacy."""

from __future__ import annotations

from typing import Any

Entry = dict[str, Any]

# Worst first. Each has a sign and a word, so that colour is never the only cue.
STATES = {
    "fail": ("✗", "Fail"),
    "error": ("!", "Error"),
    "waived": ("✗", "Fail, waived"),
    "inconclusive": ("?", "Inconclusive"),
    "not_run": ("…", "Not run"),
    "not_audited": ("○", "Not audited"),
    "partly_audited": ("◐", "Partly audited"),
    "not_applicable": ("–", "Not applicable"),
    "pass": ("✓", "Pass"),
}
DECISIONS = {
    "refuted": ("✗", "The evidence speaks against it"),
    "waived": ("!", "It fails audits that its owner has waived"),
    "incomplete": ("?", "The evidence is not enough to decide"),
    "supported": ("✓", "The audits found nothing against it"),
}
# What a pass shows, and what a fail shows.
_PLAINLY = {
    "budget_respected": (
        "It reports no more privacy loss than was allowed",
        "It gives up more privacy than was allowed",
    ),
    "fresh_noise": (
        "Its protective noise is new in each run",
        "Its protective noise is repeated or absent",
    ),
    "no_domain_leak": (
        "No unusual value of one person showed through",
        "One person's unusual value can show through",
    ),
    "empirical_epsilon": (
        "No one's presence was detected beyond the promise",
        "One person's presence can be detected beyond the promise",
    ),
    "contract": ("It returns the table that was asked for", "It returns a malformed table"),
    "utility_recovery": (
        "Its data is useful once privacy is relaxed",
        "Relaxing privacy does not give useful data as it should",
    ),
    "recovery_is_general": (
        "Its data serves most kinds of model",
        "Its data does not serve most kinds of model",
    ),
    "viable_at_ratio": (
        "It works with the recommended number of rows",
        "It does not work with the recommended number of rows",
    ),
    "viability_boundary": ("The table has enough rows for it", "The table has too few rows for it"),
    "model_size_invariance": (
        "Model size does not change the rows needed",
        "Model size changes the rows needed",
    ),
    "privacy_cost_sublinear": (
        "Stronger privacy needs moderately more rows",
        "Stronger privacy needs far more rows",
    ),
    "dimension_reduction": (
        "Fewer columns lower the rows needed",
        "Fewer columns do not lower the rows needed",
    ),
    "baseline_gap_closes": (
        "Privacy costs it little usefulness",
        "It is much less useful than it should be without privacy",
    ),
    "reliably_viable": ("Nearly every run gives useful data", "Too many runs give useless data"),
    "subgroup_viability": (
        "Its data is useful for each subgroup that was judged",
        "Its data is not useful for some subgroup",
    ),
    "inference_validity": (
        "Statistical tests on its data rarely find false effects",
        "Statistical tests on its data find false effects",
    ),
    "no_regression": ("It is no worse than the last version", "It is worse than the last version"),
}
_UNSETTLED = {
    "error": "Could not be tested",
    "inconclusive": "Not settled",
    "not_run": "Not run",
    "not_audited": "Not audited",
    "not_applicable": "Does not apply",
}


def state_of(entry: Entry) -> str:
    verdict: str = entry.get("verdict", "not_run")
    return "waived" if verdict == "fail" and entry["waiver"] else verdict


def words(identifier: str) -> str:
    return identifier.replace("_", " ").capitalize()


def plainly(claim: str, state: str) -> str:
    holds, fails = _PLAINLY.get(claim, (f"{words(claim)} holds", f"{words(claim)} does not hold"))
    if state in _UNSETTLED:
        return f"{_UNSETTLED[state]}: whether {holds[0].lower()}{holds[1:]}"
    return holds if state == "pass" else fails + " (waived)" * (state == "waived")


def standing(decision: Entry) -> str:
    privacy, utility = (STATES[decision[topic]][1].lower() for topic in ("privacy", "utility"))
    return f"{DECISIONS[decision['decision']][1]}. Privacy: {privacy}. Utility: {utility}."
