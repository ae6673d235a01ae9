"""Notes what each line changes after the last noise, to find where two runs part."""

from __future__ import annotations

import pickle
import sys
import zlib
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd

from .places import own_file

_MAX_LINES = 3000
_MAX_ITEMS = 50


class Watcher:
    def __init__(self) -> None:
        self.lines: list[tuple[str, frozenset[tuple[str, object]]]] = []
        self._last: dict[FrameType, tuple[int, set[tuple[str, object]]]] = {}

    def start(self) -> None:
        frame: FrameType | None = sys._getframe(1)
        while frame:
            frame.f_trace = self._on_call(frame)
            frame = frame.f_back
        sys.settrace(self._on_call)

    def stop(self) -> None:
        sys.settrace(None)

    def _on_call(self, frame: FrameType, *_: object) -> Any:
        if len(self.lines) > _MAX_LINES or not own_file(frame.f_code.co_filename):
            return None
        self._last[frame] = frame.f_lineno, _state_of(frame)
        return self._on_line

    def _on_line(self, frame: FrameType, event: str, returned: object) -> Any:
        if len(self.lines) > _MAX_LINES:
            return None
        (line, before), now = self._last[frame], _state_of(frame)
        changed = now - before
        if event == "return":
            changed.add(("return", _digest(returned)))
        self.lines.append((f"{own_file(frame.f_code.co_filename)}:{line}", frozenset(changed)))
        self._last[frame] = frame.f_lineno, now
        return self._on_line


def _state_of(frame: FrameType) -> set[tuple[str, object]]:
    return {(name, _digest(value)) for name, value in frame.f_locals.items()}


def _digest(value: Any, depth: int = 0) -> object:
    if isinstance(value, (pd.DataFrame, pd.Series)):
        value = value.to_numpy()
    if hasattr(value, "numel") and not isinstance(value, type):
        value = value.detach().tolist() if value.numel() < 10_000 else float(value.detach().sum())
        return zlib.crc32(pickle.dumps(value))
    if isinstance(value, np.ndarray):
        return zlib.crc32(
            repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
        )
    if isinstance(value, (dict, list, tuple)) and depth < 2:
        parts = list(value.values() if isinstance(value, dict) else value)[:_MAX_ITEMS]
        return tuple(_digest(part, depth + 1) for part in parts)
    return repr(value) if isinstance(value, (int, float, str, np.generic)) else None
