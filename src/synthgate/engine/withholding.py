"""Keeps out of the evidence whatever an adapter says about real rows.

No pattern can find every form of a value. So text passes only if it stands word for word in the
adapter's own source, where no row can have put it.
"""

from __future__ import annotations

import re
from collections.abc import Callable

from ..model.records import JsonObject
from ..model.table import Schema
from ..model.trial import RAISED, Fit
from ..worker.info import KNOWN_KEYS
from .environments import Environment

_WITHHELD = "its text is withheld, since it may quote rows"
_OUR_WORDS = {"nan", "inf", "-inf", "unreadable", "cpu", "cuda"}
_FRAMES = re.compile(
    r'(?m)^Traceback \(most recent call last\):\n(?:  File ".*\n(?:    .*\n)?)*(?=(.*))'
)
IsSafe = Callable[[str], bool]


def withheld(fit: Fit, environment: Environment, schema: Schema) -> Fit:
    def is_safe(text: str) -> bool:
        if text not in environment.literals and text not in _OUR_WORDS:
            return False
        labels = (label for c in schema["columns"].values() for label in c.get("categories", ()))
        return not any(str(label).casefold() == text.casefold() for label in labels)

    if fit.status == "ok":
        return fit.changed(info=_info(fit.info, is_safe)) if fit.info else fit
    if fit.status == "refused":
        return fit if is_safe(fit.message) else fit.changed(message=_WITHHELD)
    if not fit.traceback:
        return fit  # the message is ours
    sections = (
        found[0] + _headline(found[1], is_safe) for found in _FRAMES.finditer(fit.traceback)
    )
    fit = fit.changed(traceback="\n\nThat led to:\n\n".join(sections))
    if fit.has_raised:
        return fit.changed(message=RAISED + _headline(fit.message.removeprefix(RAISED), is_safe))
    return fit


def _headline(line: str, is_safe: IsSafe) -> str:
    kind, _, text = line.partition(": ")
    if not kind.isidentifier():
        return f"an exception ({_WITHHELD})"
    if kind == line or is_safe(text):
        return line
    return f"{kind} ({_WITHHELD})"


def _info(info: JsonObject, is_safe: IsSafe) -> JsonObject:
    kept: JsonObject = {}
    for key, value in info.items():
        if key in KNOWN_KEYS or is_safe(key):
            if isinstance(value, list):
                value = [text if is_safe(text) else "withheld" for text in value]
            is_loose_text = isinstance(value, str) and not is_safe(value)
            kept[key] = "withheld" if is_loose_text else value
    return kept
