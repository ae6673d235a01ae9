"""Gathers the replicates of one setting that are asked for at once, so that one call fits them."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from functools import partial

from .workers import Cancellation, FitOutput, Replicate

# Fits the replicates that its argument lists. It asks for them once it has a GPU to run on.
FitAll = Callable[[Callable[[], list[Replicate]]], list[FitOutput]]

MOST_TOGETHER = 8  # replicates in one call
_QUIET_SECONDS = 0.2  # with no newcomer, after which a group starts
_POLL_SECONDS = 0.1


@dataclass
class _Group:
    replicates: list[Replicate] = field(default_factory=list)
    outputs: list[FitOutput] = field(default_factory=list)
    ended: threading.Event = field(default_factory=threading.Event)


class Gathering:
    def __init__(self) -> None:
        self._open: dict[Hashable, _Group] = {}
        self._lock = threading.Lock()

    def fit(
        self, setting: Hashable, replicate: Replicate, fit_all: FitAll, cancelled: Cancellation
    ) -> FitOutput:
        """Fits it beside others of its setting. The first to come runs the call for all."""
        group, place = self._join(setting, replicate)
        if place == 0:
            try:
                group.outputs = fit_all(partial(self._once_quiet, setting, group))
            finally:
                self._close(setting, group)
                group.ended.set()
        while not group.ended.wait(_POLL_SECONDS):
            if cancelled.is_set():
                raise CancelledError
        if len(group.outputs) == len(group.replicates):
            return group.outputs[place]
        # A call that fails does not say whose fault it was, and one fit may need less memory.
        return fit_all(lambda: [replicate])[0]

    def _join(self, setting: Hashable, replicate: Replicate) -> tuple[_Group, int]:
        with self._lock:
            group = self._open.setdefault(setting, _Group())
            group.replicates.append(replicate)
            if len(group.replicates) == MOST_TOGETHER:
                del self._open[setting]
            return group, len(group.replicates) - 1

    def _once_quiet(self, setting: Hashable, group: _Group) -> list[Replicate]:
        seen = 0
        while seen < len(group.replicates):
            seen = len(group.replicates)
            time.sleep(_QUIET_SECONDS)
        self._close(setting, group)
        return group.replicates

    def _close(self, setting: Hashable, group: _Group) -> None:
        with self._lock:
            if self._open.get(setting) is group:
                del self._open[setting]
