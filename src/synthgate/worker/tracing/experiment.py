"""The runs that make up one trace, and what they show."""

from __future__ import annotations

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any
from unittest.mock import patch

from ..importing import on_import
from . import (
    doubts,
    jax_noise,
    named,
    numpy_noise,
    opendp_noise,
    shortcuts,
    standard_noise,
    tables,
    torch_noise,
)
from .lengths import counts_of_rows
from .measuring import Findings, Measurer, costliest_place, costly_places
from .prints import prints_of
from .replays import Fitting, Player, Replay
from .tape import Event, TooLarge

_CONFIRMING_REPLAYS = 3
_FEW_ROWS_OUT = (2, 13, 101)  # tried in turn, until the adapter gives that many


class Experiment:
    def __init__(
        self, fit: Fitting, schema: Mapping[str, Any], order: Mapping[str, Any], arguments: Any
    ) -> None:
        """Installs the hooks.

        `order` has the card's `functions` and `shortcuts`, whether it `replaces`, and how many
        `neighbours`. With none, the fit is only recorded. `arguments` is the dict that `fit` reads.
        """
        self._fit, self._schema, self._order, self._arguments = fit, schema, order, arguments
        numpy_noise.install()
        standard_noise.install(is_unseeded=arguments["seed"] is None)
        opendp_noise.install()
        on_import("torch", partial(torch_noise.install, seed=arguments["seed"]))
        on_import("jax", jax_noise.install)
        named.install(order["functions"])
        if order["shortcuts"]:
            shortcuts.install()

    def run(self, table: Any) -> tuple[Any, Any, Findings]:
        """Records a fit and examines it. Returns that fit's values and info, and the trace."""
        functions, rows = self._order["functions"], self._arguments["rows"]
        player = self._player = Player(self._fit, self._schema, functions, table, rows)
        # A process's first fit can differ from its second, as when an import sets a seed.
        for _ in range(2):
            try:
                info = player.record(keeps_entropy=not self._order["neighbours"])
            except TooLarge:
                player.recording.events.clear()
                return *self._fit(table, lambda _: None), {"outcome": "too large", "runs": 2}
            if player.output is None:
                return None, info, {}
            if not self._order["neighbours"]:
                return (
                    player.output,
                    info,
                    {"outcome": "recorded", "runs": 1, "prints": prints_of(player.recording)},
                )
            started, before = time.monotonic(), player.runs
            found = self._examine()
            if found["outcome"] != "unrepeatable":
                break
        cost = {
            "runs": player.runs,
            "seconds": round((time.monotonic() - started) / (player.runs - before), 3),
            "megabytes": round(player.recording.size / 2**20, 1),
        }
        return player.output, info, found | cost

    def _examine(self) -> Findings:
        player = self._player
        again = player.replay(player.table, stops_early=True)
        if again.differs:
            return {"outcome": "unrepeatable"} | player.where(again, player.table)
        if moved := [event.place for event, shift in again.tape.shifts.items() if shift.total]:
            return {"outcome": "unrepeatable", "place": moved[0]}
        if self._order["functions"]:
            tested = player.replay(player.table, stops_early=True, tests_functions=True).tape
            if tested.misdrawn:
                return {
                    "outcome": "misdrawn",
                    "place": tested.misdrawn[0],
                    "detail": tested.misdrawn[1],
                }
        stranger = tables.stranger(self._schema, len(player.table))
        far = player.replay(stranger)
        if far.tape.reseeded and not again.tape.reseeded:
            return {"outcome": "bypass", "place": far.tape.reseeded, "detail": "the noise's seed"}
        if far.parted and (without := self._without(far.parted.place, stranger)):
            far = without
        differing = (far, stranger) if far.differs else self._odd_table_that_differs()
        bypass = _bypass(player, *differing) if differing else self._with_labels_lacking(stranger)
        if bypass.get("outcome") in ("lost", "unrepeatable"):
            return bypass
        return self._go_on(far, stranger, bypass, differing[0] if differing else None)

    def _odd_table_that_differs(self) -> tuple[Replay, Any] | None:
        player, schema, rows = self._player, self._schema, len(self._player.table)
        odd = (
            tables.one_row_repeated(schema, rows),
            tables.one_row_apart(schema, rows),
            tables.few_values(schema, rows),
            tables.echo(schema, player.output, rows),
        )
        for table in odd if self._order["neighbours"] > 1 else ():
            if (replay := player.replay(table)).differs:
                return replay, table
        return None

    def _with_labels_lacking(self, stranger: Any) -> Findings:
        """Looks for a bypass in code that fills in what an output lacks.

        An output lacks labels if its noise empties their cells, or if it has few rows.
        """
        if self._order["neighbours"] <= 1:
            return {}
        player = self._player
        alike = tables.one_row_repeated(self._schema, len(player.table))
        if bypass := self._record_anew(alike, stranger, self._arguments["rows"], lowers=True):
            return bypass
        for rows in _FEW_ROWS_OUT:
            with patch.dict(self._arguments, rows=rows):
                # Some counts may be as few, so no noise is taken to be that of the output's rows.
                bypass = self._record_anew(player.table, stranger, None, lowers=False)
            if bypass is not None:
                return bypass
        return {}

    def _record_anew(
        self, table: Any, stranger: Any, output_rows: int | None, *, lowers: bool
    ) -> Findings | None:
        """Replays a recording of its own on the stranger. Returns None if the fit gave no table."""
        other = Player(self._fit, self._schema, self._order["functions"], table, output_rows)
        other.ignored, bypass = self._player.ignored, None
        with suppress(Exception, SystemExit):
            other.record(lowers=lowers)
        if other.output is not None:
            replay = other.replay(stranger)
            bypass = _bypass(other, replay, stranger) if replay.differs else {}
        self._player.runs += other.runs
        return bypass

    def _go_on(
        self, far: Replay, stranger: Any, bypass: Findings, differing: Replay | None
    ) -> Findings:
        """Measures the mechanisms, also beside a bypass, and says what could excuse a fault."""
        player, epsilon = self._player, self._arguments["epsilon"]
        longer = player.replay(tables.lengthened(player.table, tables.ADDED_ROWS))
        measurer = Measurer(player, self._order, epsilon, may_add=not longer.differs)
        found = measurer.measure(far, is_bypassed=bool(bypass))
        for place in costly_places(found, epsilon) if not bypass else ():
            if without := self._without(place, stranger):
                found = measurer.measure(without, is_bypassed=False)
        if measurer.differing and not bypass:
            differing, bypass = measurer.differing[0], _bypass(player, *measurer.differing)
        found["uses_row_count"] = longer.differs
        if "mechanisms" in found:
            counts_of_rows(player, longer, measurer.moved, found, replaces=self._order["replaces"])

        known = {event.origin for event in player.moved} | measurer.sampling_places
        if differing and differing.parted:
            found["doubt"] = self._doubt_of_parting(differing, measurer)
        elif bypass:
            found["doubt"] = self._doubt_of_output(bypass, known, found)
        elif found["outcome"] != "reused":
            known |= doubts.later_draws(player)
            unknown = "" if measurer.trains else doubts.unknown_draws(player, known)
            pooling = doubts.of_pooling(player, costliest_place(found))
            found["doubt"] = doubts.of_stacking(player) or unknown or pooling
        return found | bypass

    def _doubt_of_parting(self, differing: Replay, measurer: Measurer) -> str:
        assert differing.parted
        if unknown := doubts.unknown_draws(self._player, _origins(self._player.recording.events)):
            return unknown
        # Only a neighbour's scale shows how far one row can move it.
        near = max(measurer.partings, key=lambda parted: parted.ratio, default=None)
        differing.parted.ratio = near.ratio if near else 1
        return doubts.of_parting(
            differing.parted, self._arguments["epsilon"], self._arguments["delta"]
        )

    def _doubt_of_output(self, bypass: Findings, known: set[str], found: Findings) -> str:
        if spoiled := self._player.recording.spoiled:
            bypass["other_places"] = [bypass["place"]] if "place" in bypass else []
            bypass["place"], bypass["misuse"] = spoiled
            known = known | self._player.recording.spoiled_origins
        elif not found.get("mechanisms"):
            return "It has no noise that the trace knows, so its protection may be of another kind."
        return doubts.unknown_draws(self._player, known)

    def _without(self, place: str, stranger: Any) -> Replay | None:
        """Ignores the noise at `place` if the output stays the same without freezing it.

        Noise may be part of a model, under other noise that protects it. Then it is ignored.
        """
        player = self._player
        if {event.place for event in player.recording.events} <= {place, *player.ignored}:
            return None
        player.ignored.add(place)
        if not (replay := player.replay(stranger)).differs:
            return replay
        player.ignored.remove(place)
        return None


def _bypass(player: Player, replay: Replay, table: Any) -> Findings:
    """Reports a replay that differs: as a bypass, unless some noise was lost from sight.

    Noise that was turned into plain numbers may well be added where that cannot be seen.
    """
    lost = [place for place, seen in player.recording.is_followed.items() if not seen]
    if lost and not replay.parted:
        return {"outcome": "lost", "place": lost[0]}
    # Unseen noise with few values can come out the same once, and that is no ground to accuse.
    for _ in range(_CONFIRMING_REPLAYS):
        if (again := player.replay(player.table)).differs:
            return {"outcome": "unrepeatable"} | player.where(again, player.table)
    return {"outcome": "bypass"} | player.where(replay, table)


def _origins(events: Iterable[Event]) -> set[str]:
    return {event.origin for event in events}
