"""The runs that make up one trace, and what they show."""

from __future__ import annotations

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..importing import on_import
from . import mechanisms, named, numpy_noise, opendp_noise, tables, torch_noise
from .places import own_file
from .tape import Event, Parted, Tape, TooLarge
from .watching import Watcher

# Fits a table, once it has shown the adapter to its second argument. Gives values and the rest.
Fitting = Callable[[Any, Callable[[Any], None]], "tuple[Any, Any]"]
Findings = dict[str, Any]
_MAX_PROBES = 3  # places
_NEXT_PLACE = 6  # a sampler may never reach the first row that is replaced
_CONFIRMING_REPLAYS = 3
_ADDED_ROWS = 601  # more than a usual batch, so that a number of batches changes too
_MAX_ADDED_ALONE = 12  # rows; a sampler may leave out the first that are added
_COUNT_GROWTH = 30  # a count moves at least this much further with all those rows than with one


@dataclass
class _Replay:
    tape: Tape
    parted: Parted | None = None
    columns: tuple[str, ...] = ()  # those whose output changed

    @property
    def differs(self) -> bool:
        return bool(self.parted or self.columns)


class Experiment:
    def __init__(
        self, fit: Fitting, schema: Mapping[str, Any], order: Mapping[str, Any], arguments: Any
    ) -> None:
        """Installs the hooks.

        `order` has the card's `functions`, whether it `replaces`, and how many `neighbours`.
        """
        self._fit, self._schema, self._order = fit, schema, order
        self._epsilon, self._output_rows = arguments["epsilon"], arguments["rows"]
        self._ignored: set[str] = set()
        self._moved: set[Event] = set()  # by any table of the recording's length
        self._runs = 0
        numpy_noise.install()
        opendp_noise.install()
        on_import("torch", partial(torch_noise.install, seed=arguments["seed"]))
        named.install(order["functions"])

    def run(self, table: Any) -> tuple[Any, Any, Findings]:
        """Records a fit and examines it. Returns that fit's values and info, and the trace."""
        self._table = table
        self._sampled_rows = None if self._output_rows == len(table) else self._output_rows
        # A process's first fit can differ from its second, as when an import sets a seed.
        for _ in range(2):
            self._recording = Tape(sampled_rows=self._sampled_rows)
            try:
                self._output, info = self._play(self._recording, table)
            except TooLarge:
                self._recording.events.clear()
                return *self._fit(table, lambda _: None), {"outcome": "too large", "runs": 2}
            if self._output is None:
                return None, info, {}
            started, before = time.monotonic(), self._runs
            found = self._examine()
            if found["outcome"] != "unrepeatable":
                self._examine_length(found)
                break
        cost = {
            "runs": self._runs,
            "seconds": round((time.monotonic() - started) / (self._runs - before), 3),
            "megabytes": round(self._recording.size / 2**20, 1),
        }
        return self._output, info, found | cost

    def _examine(self) -> Findings:
        again = self._replay(self._table)
        if again.differs:
            return {"outcome": "unrepeatable"} | self._where(again, self._table)
        if moved := [event.place for event, shift in again.tape.shifts.items() if shift.total]:
            return {"outcome": "unrepeatable", "place": moved[0]}
        stranger = tables.stranger(self._schema, len(self._table))
        far = self._replay(stranger)
        if far.tape.reseeded and not again.tape.reseeded:
            return {"outcome": "bypass", "place": far.tape.reseeded, "detail": "the noise's seed"}
        if far.parted and (without := self._without(far.parted.place, stranger)):
            far = without
        if far.differs:
            return self._bypass(far, stranger)
        if self._order["neighbours"] > 1:
            plain = tables.one_row_repeated(self._schema, len(self._table))
            if (replay := self._replay(plain)).differs:
                return self._bypass(replay, plain)
        found = self._measure(far)
        for place in self._costly(found):
            if without := self._without(place, stranger):
                found = self._measure(without)
        return found

    def _examine_length(self, found: Findings) -> None:
        """Adds to `found` what the number of rows does: to the output, and under noise."""
        longer = self._replay(tables.lengthened(self._table, _ADDED_ROWS))
        found["uses_row_count"] = longer.differs
        if "mechanisms" not in found:
            return
        by_place: dict[str, list[Event]] = defaultdict(list)
        for event, shift in longer.tape.shifts.items():
            if shift.total and event not in self._moved:
                by_place[event.place].append(event)
        if not by_place:
            return
        first_moves = self._add_rows_one_by_one(by_place)
        listed = found["mechanisms"]
        neighbours = len(listed[0]["losses"]) if listed else 1
        for place, events in by_place.items():
            shifts = first_moves.get(place)
            far = _distance(events, longer.tape.shifts)
            # Such a value is no count. It may follow draws that the length has shifted.
            if shifts is None or far < _COUNT_GROWTH * _distance(events, shifts):
                found["uses_row_count"] = True
            elif not self._order["replaces"]:
                count = mechanisms.describe(events, [shifts], replaces=True, is_selection=False)
                listed.append(count | {"losses": count["losses"] * neighbours})

    def _add_rows_one_by_one(self, by_place: Mapping[str, list[Event]]) -> dict[str, Any]:
        """Returns, by place, the shifts from the first added row that moves its events."""
        first_moves: dict[str, Any] = {}
        for added in range(1, _MAX_ADDED_ALONE + 1):
            shifts = self._replay(tables.lengthened(self._table, added)).tape.shifts
            reached = {p: events for p, events in by_place.items() if shifts.keys() >= {*events}}
            for place, events in reached.items():
                if _distance(events, shifts):
                    first_moves.setdefault(place, shifts)
            if first_moves.keys() >= reached.keys():
                break
        return first_moves

    def _bypass(self, replay: _Replay, table: Any) -> Findings:
        """Reports a replay that differs: as a bypass, unless some noise was lost from sight.

        Noise that was turned into plain numbers may well be added where that cannot be seen.
        """
        lost = [place for place, seen in self._recording.is_followed.items() if not seen]
        if lost and not replay.parted:
            return {"outcome": "lost", "place": lost[0]}
        # Unseen noise with few values can come out the same once, and that is no ground to accuse.
        for _ in range(_CONFIRMING_REPLAYS):
            if (again := self._replay(self._table)).differs:
                return {"outcome": "unrepeatable"} | self._where(again, self._table)
        return {"outcome": "bypass"} | self._where(replay, table)

    def _without(self, place: str, stranger: Any) -> _Replay | None:
        """Ignores the noise at `place` if the output stays the same without freezing it.

        Noise may be part of a model, under other noise that protects it. Then it is ignored.
        """
        if {event.place for event in self._recording.events} <= {place, *self._ignored}:
            return None
        self._ignored.add(place)
        if not (replay := self._replay(stranger)).differs:
            return replay
        self._ignored.remove(place)
        return None

    def _measure(self, far: _Replay) -> Findings:
        """Measures how far one replaced row moves each release, and names the trace's outcome."""
        by_place: dict[str, list[Event]] = defaultdict(list)
        for event in far.tape.shifts:
            by_place[event.place].append(event)
        rows, count = tables.places(len(self._table))[::_NEXT_PLACE], self._order["neighbours"]
        attempts: list[tuple[int, int | None]] = [(row, count) for row in rows]
        # Then ordinary rows with every replacement, since moves of scores can cancel by chance.
        attempts += [(row, None) for row in tables.ordinary_rows(self._table)]
        for row, replacements in attempts:
            near = self._neighbours(row, replacements)
            for replay, table in near:
                if replay.differs:
                    return self._bypass(replay, table)
            shifts = [replay.tape.shifts for replay, _ in near]
            measured = _moved_places(*shifts)
            unmeasured = _moved_places(far.tape.shifts) - measured
            if not unmeasured:
                break
        listed = [
            self._describe(by_place[place], shifts) for place in by_place if place in measured
        ]
        self._count_sampling(listed, by_place, shifts[0])
        all_shifts = [*shifts, far.tape.shifts]
        moved_events = []
        for event in far.tape.shifts:
            if any(by_event[event].total for by_event in all_shifts):
                moved_events.append(event)
        reused_at = _first_repeat(moved_events)
        if reused_at:
            return {"outcome": "reused", "place": reused_at, "mechanisms": listed}
        # Gumbel noise protects which score is the highest, and not the scores.
        for place in measured:
            is_gumbel = by_place[place][0].tag.kind == "gumbel"
            if is_gumbel and self._replay(self._table, distorted=place).differs:
                unmeasured.add(place)
        if unmeasured:
            return {"outcome": "unmeasured", "place": min(unmeasured), "mechanisms": listed}
        return {"outcome": "explained", "mechanisms": listed}

    def _count_sampling(
        self, listed: list[Findings], by_place: Mapping[str, list[Event]], alone: Any
    ) -> None:
        """Measures the rate at which training steps sample rows, by replacing many at once."""
        trained = [each for each in listed if each["losses"][0].get("steps", 0) > 1]
        if not trained or self._order["neighbours"] == 1:
            return
        table, rows = self._table.copy(), tables.places(len(self._table))
        table[rows] = tables.replacements(self._schema)[0]
        together = self._replay(table)
        if together.differs:
            return
        for each in trained:
            events = by_place[each["place"]]
            mechanisms.add_sampling(each, events, alone, together.tape.shifts, len(rows))

    def _neighbours(self, row: int, count: int | None) -> list[tuple[_Replay, Any]]:
        for event in self._recording.events:
            event.moves = 0
        replays = []
        for replacement in tables.replacements(self._schema)[:count]:
            table = self._table.copy()
            table[row] = replacement
            replays.append((self._replay(table, is_neighbour=True), table))
        return replays

    def _describe(self, events: list[Event], shifts: list[Any]) -> Findings:
        """Describes the mechanism at one place.

        Noisy scores of which only the order matters are a selection, and cost much less.
        """
        options = {"replaces": self._order["replaces"], "is_selection": False}
        described = mechanisms.describe(events, shifts, **options)
        suspect = described["kind"] == "laplace" and _crude_loss(described) > self._epsilon / 4
        spread = any(_moves_like_scores(events, neighbour) for neighbour in shifts)
        if suspect and spread and not self._replay(self._table, distorted=events[0].place).differs:
            return mechanisms.describe(events, shifts, **options | {"is_selection": True})
        return described

    def _costly(self, found: Findings) -> list[str]:
        """Lists the places that may overspend, but for the last, which no later noise protects."""
        listed = found.get("mechanisms", [])
        costly = [each["place"] for each in listed if _crude_loss(each) > 2 * self._epsilon]
        last = found.get("place") or (listed[-1]["place"] if listed else "")
        return [place for place in costly if place != last][:_MAX_PROBES]

    def _where(self, replay: _Replay, table: Any) -> Findings:
        if replay.parted:
            return {"place": replay.parted.place, "detail": replay.parted.how}
        found = {"columns": list(replay.columns)}
        if place := _first_difference(self._recording.draws, replay.tape.draws):
            return found | {"place": place, "detail": "what is drawn"}
        if place := _first_difference(self._watch(self._table), self._watch(table)):
            return found | {"place": place, "detail": "what is computed"}
        return found

    def _watch(self, table: Any) -> list[Any]:
        watcher = Watcher()
        last = sum(event.place not in self._ignored for event in self._recording.events)

        def start_after_the_last(releases: int) -> None:
            if releases == last:
                watcher.start()

        try:
            start_after_the_last(0)
            self._replay(table, after_release=start_after_the_last)
        finally:
            watcher.stop()
        return watcher.lines

    def _replay(self, table: Any, **settings: Any) -> _Replay:
        tape = Tape(self._recording, sampled_rows=self._sampled_rows, ignored=self._ignored)
        vars(tape).update(settings)
        try:
            output, _ = self._play(tape, table)
            tape.finish()
        except Parted as parted:
            return _Replay(tape, parted)
        except (MemoryError, OSError):
            raise
        except (Exception, SystemExit) as error:
            return _Replay(tape, Parted(_place_of(error), "whether it fails"))
        if output is None:
            return _Replay(tape, Parted("", "whether it refuses"))
        is_same = np.isclose(output, self._output, rtol=1e-9, atol=0, equal_nan=True).all(axis=0)
        names = list(self._schema["columns"])
        return _Replay(tape, columns=tuple(names[index] for index in np.flatnonzero(~is_same)))

    def _play(self, tape: Tape, table: Any) -> tuple[Any, Any]:
        self._runs += 1
        Tape.playing = tape
        try:
            return self._fit(table, partial(named.install_in_adapter, self._order["functions"]))
        finally:
            Tape.playing = None
            if len(table) == len(self._table):
                self._moved.update(event for event, shift in tape.shifts.items() if shift.total)


def _distance(events: list[Event], shifts: Any) -> float:
    return float(sum(shifts[event].total for event in events))


def _moved_places(*replays: Any) -> set[str]:
    return {event.place for shifts in replays for event, shift in shifts.items() if shift.total}


def _moves_like_scores(events: list[Event], shifts: Any) -> bool:
    """Tells whether one row moves more than two values, and not as it would a histogram's."""
    largest = max(shifts[event].largest for event in events)
    is_histogram = any(shifts[event].is_transfer for event in events)
    return _distance(events, shifts) > 2.01 * largest and not is_histogram


def _crude_loss(mechanism: Findings) -> float:
    power = 0.5 if mechanism["kind"] == "gaussian" else 1
    return float(max(loss["size"] * loss["count"] ** power for loss in mechanism["losses"]))


def _first_repeat(events: list[Event]) -> str | None:
    seen = set()
    for event in events:
        if event.noise_print and event.noise_print in seen:
            return event.place
        seen.add(event.noise_print)
    return None


def _first_difference(one: list[Any], other: list[Any]) -> str | None:
    """Finds the first place where two lists differ.

    Each entry is a place and what happened there.
    """
    for index in range(min(len(one), len(other))):
        if one[index] != other[index]:
            return str(one[index][0])
    return None


def _place_of(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    places = [f"{file}:{frame.lineno}" for frame in frames if (file := own_file(frame.filename))]
    return places[-1] if places else ""
