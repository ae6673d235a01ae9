"""The error for input that the user can fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """Names the cause and the fix. Front ends show it without a traceback."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that points from a wrong name to the right one."""
    known = sorted(choices)
    by_lower_case = {choice.lower(): choice for choice in known}
    if close := get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]!r}?"
    return f"Choose from: {', '.join(known)}."
