"""A traceback in a fixed form, so that the exceptions' own text can be taken out of it later."""

from __future__ import annotations

import sys
import traceback
from pathlib import Path

MAX_TEXT = 600
_MAX_CHAIN = 5


def headline(error: BaseException) -> str:
    text = " ".join(str(error)[:MAX_TEXT].split())
    name = next(kind.__name__ for kind in type(error).__mro__ if _is_declared(kind))
    return f"{name}: {text}" if text else name


def _is_declared(kind: type) -> bool:
    """Tells whether its module has the class.

    One made during the fit could be named after a row.
    """
    return getattr(sys.modules.get(kind.__module__), kind.__name__, None) is kind


def formatted(error: BaseException) -> str:
    sections: list[str] = []
    link: BaseException | None = error
    while link is not None and len(sections) < _MAX_CHAIN:
        lines = ["Traceback (most recent call last):"]
        for frame in traceback.extract_tb(link.__traceback__):
            path = Path(frame.filename)
            if Path(__file__).parent not in path.parents:
                short = Path(*path.parts[-2:])
                lines.append(f'  File "{short}", line {frame.lineno}, in {frame.name}')
                if frame.line:
                    lines.append(f"    {frame.line}")
        sections.insert(0, "\n".join([*lines, headline(link)]))
        link = link.__cause__ or (None if link.__suppress_context__ else link.__context__)
    return "\n\nThat led to:\n\n".join(sections)
