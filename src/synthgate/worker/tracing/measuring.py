"""How far one row moves each release."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from . import mechanisms, tables
from .replays import Player, Replay
from .sampling import Sampling, sampling_of
from .steps import Step, Stepper
from .tape import Event, Parted

Findings = dict[str, Any]
_MAX_PROBES = 3  # places
_NEXT_PLACE = 6
_FEWEST_STEPS = 8  # of training


class Measurer:
    def __init__(
        self, player: Player, order: Mapping[str, Any], epsilon: float, *, may_add: bool
    ) -> None:
        """`may_add` is false where the number of rows is public, and only replacing is private."""
        self._player, self._epsilon, self._may_add = player, epsilon, may_add
        self._replaces, self._count = order["replaces"], order["neighbours"]
        self.differing: tuple[Replay, Any] | None = None  # a neighbour that shows a bypass
        self.partings: list[Parted] = []  # of the neighbours
        self.moved: set[Event] = set()  # by the tables that were measured
        self.sampling_places: set[str] = set()
        self.trains = False

    def measure(self, far: Replay, *, is_bypassed: bool) -> Findings:
        """Describes each mechanism, and names the outcome. `far` is on wholly different rows."""
        player = self._player
        if far.parted:
            self._neighbours(tables.places(len(player.table))[0], self._count, is_whole=False)
            return {}
        by_place: dict[str, list[Event]] = defaultdict(list)
        for event in far.tape.shifts:
            by_place[event.place].append(event)
        sampling = sampling_of(player, min(self._count, 2))
        self.sampling_places = sampling.places if sampling else set()
        stepper = Stepper(player, replaces=self._replaces, may_add=self._may_add and not sampling)
        steps = stepper.single_rows(self._count) if stepper.adds else []
        exact = [*(step.shifts for step in steps), *(sampling.flips if sampling else [])]
        replaced = self._replacements(far, _moved_places(*exact), is_whole=not is_bypassed)
        if replaced is None:
            return {}
        measured = _moved_places(*replaced, *exact)
        moving = measured | _moved_places(far.tape.shifts)
        described = {p: self._describe(by_place[p], replaced) for p in by_place if p in moving}
        self.trains = any(
            m["losses"][0].get("steps", 0) >= _FEWEST_STEPS for m in described.values()
        )
        unmoved = _moved_places(far.tape.shifts) - measured
        samples_often = self.trains or (sampling and not sampling.is_once)
        # On identical rows a correct score may not move, and the other traces have measured it.
        is_constant = (player.table == player.table[0]).all()
        if unmoved and not (is_bypassed or samples_often or is_constant):
            stranger = tables.stranger(player.schema, len(player.table))
            steps += stepper.towards(stranger, [e for place in unmoved for e in by_place[place]])
            exact += [step.shifts for step in steps]
            measured = _moved_places(*replaced, *exact)
        listed = [described[place] for place in described if place in measured]
        if self._count > 1 and not (sampling or is_bypassed):
            if not stepper.adds:
                self._count_sampling(listed, by_place, replaced[0])
            if not self.trains:
                steps += [] if stepper.adds else stepper.single_rows(self._count)
                counts = [
                    e for m in listed if m["kind"] != "selection" for e in by_place[m["place"]]
                ]
                steps += stepper.at_a_bend(counts) if counts else []
        _add_losses(listed, by_place, steps, sampling)

        every = [*replaced, *exact, far.tape.shifts]
        moved = [event for event in far.tape.shifts if any(each[event].total for each in every)]
        self.moved.update(moved)
        if reused_at := _first_repeat(moved):
            return {"outcome": "reused", "place": reused_at, "mechanisms": listed}
        unmeasured = _moved_places(far.tape.shifts) - measured
        # Gumbel noise protects which score is the highest, and not the scores.
        for place in measured if not is_bypassed else ():
            is_gumbel = by_place[place][0].tag.kind == "gumbel"
            if is_gumbel and player.replay(player.table, distorted=place).differs:
                unmeasured.add(place)
        if unmeasured:
            return {"outcome": "unmeasured", "place": min(unmeasured), "mechanisms": listed}
        return {"outcome": "explained", "mechanisms": listed}

    def _replacements(self, far: Replay, measured: set[str], *, is_whole: bool) -> list[Any] | None:
        """Replaces a row by each extreme. Returns None if a neighbour differs."""
        # A training step's sample may never reach the first row that is tried.
        noisy = {
            e.place
            for e, shift in far.tape.shifts.items()
            if shift.total and e.tag.kind == "gaussian"
        }
        for row in tables.places(len(self._player.table))[::_NEXT_PLACE]:
            near = self._neighbours(row, self._count, is_whole=is_whole)
            self.differing = next((each for each in near if each[0].differs), None)
            if self.differing:
                return None
            shifts = [replay.tape.shifts for replay, _ in near]
            if noisy <= measured | _moved_places(*shifts):
                break
        return shifts

    def _neighbours(self, row: int, count: int, *, is_whole: bool) -> list[tuple[Replay, Any]]:
        """Replaces the row by each extreme. With `is_whole`, the first replay runs to its end."""
        player, replays = self._player, []
        for event in player.recording.events:
            event.moves = 0
        for index, replacement in enumerate(tables.replacements(player.schema)[:count]):
            table = player.table.copy()
            table[row] = replacement
            stops_early = index > 0 or not is_whole
            replay = player.replay(table, is_neighbour=True, stops_early=stops_early)
            if stops_early:
                replay.columns = ()
            self.partings += [replay.parted] if replay.parted else []
            replays.append((replay, table))
        return replays

    def _count_sampling(
        self, listed: list[Findings], by_place: Mapping[str, list[Event]], alone: Any
    ) -> None:
        """Measures the rate at which training steps sample rows, by replacing many at once."""
        trained = [each for each in listed if each["losses"][0].get("steps", 0) > 1]
        if not trained:
            return
        player = self._player
        table, rows = player.table.copy(), tables.places(len(player.table))
        table[rows] = tables.replacements(player.schema)[0]
        together = player.replay(table, stops_early=True)
        for each in trained if not together.parted else ():
            events = by_place[each["place"]]
            mechanisms.add_sampling(each, events, alone, together.tape.shifts, len(rows))

    def _describe(self, events: list[Event], shifts: list[Any]) -> Findings:
        """Describes the mechanism at one place.

        Noisy scores of which only the order matters are a selection, and cost much less.
        """
        player, options = self._player, {"replaces": self._replaces, "is_selection": False}
        described = mechanisms.describe(events, shifts, **options)
        suspect = described["kind"] == "laplace" and _crude_loss(described) > self._epsilon / 4
        if suspect and not player.replay(player.table, distorted=events[0].place).differs:
            return mechanisms.describe(events, shifts, **options | {"is_selection": True})
        return described


def _add_losses(
    listed: list[Findings],
    by_place: Mapping[str, list[Event]],
    steps: list[Step],
    sampling: Sampling | None,
) -> None:
    for described in listed:
        events = by_place[described["place"]]
        for step in steps:
            mechanisms.add_step(described, events, step)
        if sampling:
            mechanisms.add_flips(described, events, sampling)


def costly_places(found: Findings, epsilon: float) -> list[str]:
    """Lists the places that may overspend, but for the last, which no later noise protects."""
    listed = found.get("mechanisms", [])
    costly = [each["place"] for each in listed if _crude_loss(each) > 2 * epsilon]
    last = found.get("place") or (listed[-1]["place"] if listed else "")
    return [place for place in costly if place != last][:_MAX_PROBES]


def costliest_place(found: Findings) -> str:
    listed = found["mechanisms"]
    return str(max(listed, key=_crude_loss)["place"]) if listed else ""


def distance(events: list[Event], shifts: Any) -> float:
    return float(sum(shifts[event].total for event in events))


def _moved_places(*replays: Any) -> set[str]:
    return {event.place for shifts in replays for event, shift in shifts.items() if shift.total}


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
