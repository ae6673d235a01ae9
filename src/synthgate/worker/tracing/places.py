"""Names the line of the synthesizer's code that is running."""

from __future__ import annotations

import dataclasses
import sys
from functools import cache
from pathlib import Path
from types import FrameType

_WORKER = Path(__file__).resolve().parents[1]
# They draw and add noise on a synthesizer's behalf.
_LIBRARIES = {"numpy", "pandas", "pyarrow", "scipy", "sklearn", "torch", "opendp", "jax", "jaxlib"}
_OUR_NOISE = _WORKER.parent / "adapters" / "noise.py"  # its callers are the places
_OPENDP_SYNTHESIZERS = ("opendp", "extras", "mbi")
_STANDARD_LIBRARY = Path(dataclasses.__file__).resolve().parent


def current_place() -> str:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        if file := own_file(frame.f_code.co_filename):
            return f"{file}:{frame.f_lineno}"
        frame = frame.f_back
    return "an unknown place"


@cache
def own_file(filename: str) -> str | None:
    """Returns the file's path within its package, or None if it is no part of the synthesizer."""
    path = Path(filename).resolve()
    roots = [_WORKER.parent, *(Path(entry).resolve() for entry in sys.path)]
    root = max((r for r in roots if r in path.parents), key=lambda r: len(r.parts), default=None)
    short = path.relative_to(root or path.parent)
    is_ours = _WORKER in path.parents or filename.startswith("<") or path == _OUR_NOISE
    is_library = short.parts[0] in _LIBRARIES and short.parts[:3] != _OPENDP_SYNTHESIZERS
    if is_ours or root == _STANDARD_LIBRARY or is_library:
        return None
    return short.as_posix()


def is_called_by(*packages: str, depth: int) -> bool:
    return sys._getframe(depth + 1).f_globals.get("__name__", "").partition(".")[0] in packages


def is_importing() -> bool:
    """Tells whether an import is running.

    What an import draws is no part of the fit, and a replay would not draw it again.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
