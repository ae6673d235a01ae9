"""Runs a claim so that every way in which it can end is a finding."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from .._errors import InputError, suggest
from .._finding import Finding, Verdict
from .._runner.bench import Bench, FitFailed, Subject

Claim = Callable[..., Finding]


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
    except InputError as error:
        finding = Finding(Verdict.ERROR, f"The audit cannot run: {error}")
        arguments = {}
    shared = {
        "claim": claim.__name__,
        "arguments": arguments,
        "max_replicates": bench.profile.max_replicates,
        "trials": bench.trials,
    }
    return replace(finding, details=finding.details | shared)


def require_above(floor: float, **numbers: object) -> None:
    for name, number in numbers.items():
        if not isinstance(number, Real) or not floor < float(number) < math.inf:
            raise InputError(f"{name} is {number!r}; set it to a finite number above {floor:g}.")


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
