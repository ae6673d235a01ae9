"""Names the lines of the synthesizer's own code that are running."""

from __future__ import annotations

import dataclasses
import sys
from functools import cache
from pathlib import Path
from types import FrameType

Stack = tuple[str, ...]  # each "file:line", the innermost first

_SYNTHGATE = Path(__file__).resolve().parents[1]
# They draw and add noise on a synthesizer's behalf.
_LIBRARIES = {
    *("numpy", "pandas", "pyarrow", "scipy", "sklearn"),
    *("torch", "opacus", "opendp", "jax", "jaxlib"),
}
_OPENDP_SYNTHESIZERS = ("opendp", "extras", "mbi")
_OUR_NOISE = _SYNTHGATE / "adapters" / "noise.py"  # its callers are the places
_STANDARD_LIBRARY = Path(dataclasses.__file__).resolve().parent


def current_stack() -> Stack:
    """Returns the running lines. There are none during an import, which a replay would skip."""
    places = []
    frame: FrameType | None = sys._getframe(1)
    while frame:
        filename = frame.f_code.co_filename
        if file := own_file(filename):
            places.append(f"{file}:{frame.f_lineno}")
        elif filename.startswith("<frozen importlib"):
            return ()
        frame = frame.f_back
    return tuple(places)


@cache
def own_file(filename: str) -> str | None:
    """Returns the file's path within its package, or None if it is no part of the synthesizer."""
    if not is_synthesizer_code(filename) or Path(filename).resolve() == _OUR_NOISE:
        return None
    return _split(filename)[1].as_posix()


@cache
def is_synthesizer_code(filename: str) -> bool:
    root, short = _split(filename)
    is_ours = root == _SYNTHGATE and short.parts[0] in ("tracer", "worker")
    is_library = short.parts[0] in _LIBRARIES and short.parts[:3] != _OPENDP_SYNTHESIZERS
    return not (is_ours or is_library or root == _STANDARD_LIBRARY or filename.startswith("<"))


def calling_module(depth: int) -> str:
    """Names the module of the function that is `depth` calls above the one that asks."""
    return str(sys._getframe(depth + 1).f_globals.get("__name__", ""))


def _split(filename: str) -> tuple[Path, Path]:
    """Splits a path into the nearest folder that Python imports from, and the rest."""
    path = Path(filename).resolve()
    roots = [_SYNTHGATE, *(Path(entry).resolve() for entry in sys.path)]
    root = max((r for r in roots if r in path.parents), key=lambda r: len(r.parts), default=None)
    return root or path.parent, path.relative_to(root or path.parent)
