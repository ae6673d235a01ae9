"""Runs the adapter: once to record it, and then again on other tables with its noise frozen."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from . import named
from .places import own_file
from .tape import Event, Parted, Tape
from .watching import Watcher

# Fits a table, once it has shown the adapter to its second argument. Gives values and the rest.
Fitting = Callable[[Any, Callable[[Any], None]], "tuple[Any, Any]"]
_MORE_PLACES = 5


@dataclass
class Replay:
    tape: Tape
    parted: Parted | None = None
    columns: tuple[str, ...] = ()  # those whose output changed

    @property
    def differs(self) -> bool:
        return bool(self.parted or self.columns)


class Player:
    def __init__(
        self,
        fit: Fitting,
        schema: Mapping[str, Any],
        functions: Any,
        table: Any,
        output_rows: int | None,
    ) -> None:
        self.schema, self.table, self.runs = schema, table, 0
        self.sampled_rows = None if output_rows == len(table) else output_rows
        self.recording = Tape(sampled_rows=self.sampled_rows)
        self.output: Any = None
        self.ignored: set[str] = set()  # places whose noise is left alone
        self.moved: set[Event] = set()  # by a table of any length
        self._fit, self._functions = fit, functions

    def record(self, *, keeps_entropy: bool = False, lowers: bool = False) -> Any:
        """Makes a new recording, and returns what the adapter reported."""
        self.recording = Tape(sampled_rows=self.sampled_rows)
        self.recording.keeps_entropy, self.recording.lowers = keeps_entropy, lowers
        self.output, info = self._play(self.recording, self.table)
        return info

    def replay(self, table: Any, **settings: Any) -> Replay:
        tape = Tape(self.recording, sampled_rows=self.sampled_rows, ignored=self.ignored)
        vars(tape).update(settings)
        try:
            output, _ = self._play(tape, table)
            tape.finish()
        except (MemoryError, OSError):
            raise
        except (Parted, Exception, SystemExit) as error:
            if tape.stops_early and tape.is_complete and tape.shifts:
                return Replay(tape)
            failed = Parted(_place_of(error), "whether it fails")
            return Replay(tape, error if isinstance(error, Parted) else failed)
        finally:
            self.moved.update(event for event, shift in tape.shifts.items() if shift.total)
        if output is None:
            return Replay(tape, Parted("", "whether it refuses"))
        is_same = np.isclose(output, self.output, rtol=1e-9, atol=0, equal_nan=True).all(axis=0)
        names = list(self.schema["columns"])
        return Replay(tape, columns=tuple(names[index] for index in np.flatnonzero(~is_same)))

    def measure(self, table: Any, **settings: Any) -> Tape | None:
        """Replays up to the last release, which spares most of a graphical model's time.

        Returns None unless every row met the draws that it met in the recording.
        """
        replay = self.replay(table, stops_early=True, **settings)
        shapes = replay.tape.shapes
        is_aligned = shapes == self.recording.shapes[: len(shapes)]
        return replay.tape if is_aligned and not replay.parted else None

    def where(self, replay: Replay, table: Any) -> dict[str, Any]:
        """Finds where a replay that differs first does so, and where else."""
        if replay.parted:
            return {"place": replay.parted.place, "detail": replay.parted.how}
        found = {"columns": list(replay.columns)}
        if places := _differences(self.recording.draws, replay.tape.draws):
            later = places[1 : 1 + _MORE_PLACES]
            return found | {"place": places[0], "detail": "what is drawn", "other_places": later}
        if places := _differences(self._watch(self.table), self._watch(table)):
            return found | {"place": places[0], "detail": "what is computed"}
        return found

    def _watch(self, table: Any) -> list[Any]:
        watcher = Watcher()
        last = sum(event.place not in self.ignored for event in self.recording.events)

        def start_after_the_last(releases: int) -> None:
            if releases == last:
                watcher.start()

        try:
            start_after_the_last(0)
            self.replay(table, after_release=start_after_the_last)
        finally:
            watcher.stop()
        return watcher.lines

    def _play(self, tape: Tape, table: Any) -> tuple[Any, Any]:
        self.runs += 1
        Tape.playing, tape.rows = tape, len(table)
        try:
            return self._fit(table, partial(named.install_in_adapter, self._functions))
        finally:
            Tape.playing = None


def _differences(one: list[Any], other: list[Any]) -> list[str]:
    """Lists the places where two lists differ. Each entry is a place and what happened there."""
    shared = range(min(len(one), len(other)))
    return list(dict.fromkeys(str(one[index][0]) for index in shared if one[index] != other[index]))


def _place_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{file}:{frame.lineno}" for frame in frames if (file := own_file(frame.filename))]
    return places[-1] if places else ""
