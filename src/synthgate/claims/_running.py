"""Runs a claim so that every way in which it can end is a finding."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, replace
from numbers import Real
from typing import Any

from .._bench import Bench, FitFailed, OutOfTime, Subject
from .._errors import InputError, suggest
from .._finding import Finding, Verdict

Claim = Callable[..., Finding]
PRIVACY_CLAIMS = ("budget_respected", "fresh_noise", "no_domain_leak", "empirical_epsilon")


class NotApplicable(Exception):
    """The claim cannot be tested on this pair. The message says what would be needed."""


def run_claim(claim: Claim, bench: Bench, keywords: Mapping[str, Any]) -> Finding:
    arguments: dict[str, Any] = {}
    try:
        arguments = _with_defaults(claim, keywords)
        finding = claim(bench, **keywords)
    except NotApplicable as reason:
        finding = Finding(Verdict.NOT_APPLICABLE, f"{bench.subject} {reason}")
    except FitFailed as failure:
        finding = Finding(Verdict.ERROR, f"{bench.subject} gave no usable table at {failure}.")
    except OutOfTime:
        summary = (
            f"{bench.subject} is undecided: the time budget ended first. Run it again, or with a "
            "longer budget; finished trials are reused."
        )
        finding = Finding(Verdict.INCONCLUSIVE, summary, {"out_of_time": True})
    except InputError as error:
        finding = Finding(Verdict.ERROR, f"The audit cannot run: {error}")
        arguments = {}  # which tells a verifier that no verdict was reached
    shared = {
        "claim": claim.__name__,
        "arguments": arguments,
        "topic": "privacy" if claim.__name__ in PRIVACY_CLAIMS else "utility",
        "subject": asdict(bench.subject),
        "plan": asdict(bench.profile),
        "trials": bench.trials,
    }
    return replace(finding, details=finding.details | shared)


def require_above(floor: float, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Real) or not floor < float(number) < math.inf:
            raise InputError(f"{name} is {number!r}; set it to a finite number above {floor:g}.")


def require_share(**numbers: float) -> None:
    require_above(0, **numbers)
    for name, number in numbers.items():
        if number >= 1:
            raise InputError(f"{name} is {number!r}; set it to a number between 0 and 1.")


def positive_numbers(name: str, numbers: object) -> list[float]:
    """Sorted, and each once."""
    if isinstance(numbers, str) or not isinstance(numbers, Iterable):
        raise InputError(f"{name} is {numbers!r}; set it to a list of numbers.")
    listed = list(numbers)
    for number in listed:
        require_above(0, **{f"a value in {name}": number})
    return sorted(set(map(float, listed)))


def training_size(subject: Subject, rows: float | None) -> int:
    """`rows` as a claim's argument, where None means all of them."""
    if rows is None:
        return subject.full_rows
    require_above(1, rows=rows)
    if not subject.min_rows <= rows <= subject.full_rows:
        raise NotApplicable(
            f"cannot train on {rows:,.0f} rows: it takes {max(subject.min_rows, 2):,} to "
            f"{subject.full_rows:,}."
        )
    return int(rows)


def require_enough_rows(subject: Subject) -> None:
    if subject.full_rows < subject.min_rows:
        raise NotApplicable(
            f"is refused: its card needs {subject.min_rows:,} training rows, and there are "
            f"{subject.full_rows:,}."
        )


def _with_defaults(claim: Claim, keywords: Mapping[str, Any]) -> dict[str, Any]:
    _, *parameters = inspect.signature(claim).parameters.values()
    defaults = {parameter.name: parameter.default for parameter in parameters}
    if unknown := sorted(keywords.keys() - defaults.keys()):
        hint = suggest(unknown[0], defaults)
        raise InputError(f"{claim.__name__} has no argument {unknown[0]!r}. {hint}")
    return defaults | dict(keywords)
