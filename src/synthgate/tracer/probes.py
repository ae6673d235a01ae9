"""One trace: it records a fit, and then runs its probes in order, up to the first fault."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from . import doubts, hooks, shortcuts, tables, thresholds, uses
from .accounts import measure
from .arrays import Array
from .discovery import Replays, find_noise
from .distributions import Estimate, estimate_noise
from .escape import find_escape
from .fingerprints import prints_of
from .hooks import named
from .places import Stack
from .player import LENIENT, Player, Setup
from .prefetching import answer_of, fingerprint_of, unpacked
from .recording import Replay, ReplayOptions
from .result import Order, Result, fault

_CONFIRMING_REPLAYS = 3
_ACCOUNTS = 4
_RUNS_TO_FIND_NOISE = 3  # if none is hand-made
_FEW_ROWS_OUT = (2, 13, 101)  # tried in turn, until the adapter gives that many
_RATIOS = 0.45, 0.3  # of two tables that have the same cells


def trace(setup: Setup, table: Array) -> tuple[Any, Any, Result]:
    """Returns the recorded fit's output and report, and what the probes found."""
    _install(setup)
    order, started = setup.order, time.monotonic()
    # A process's first fit can differ from its second, as when an import sets a seed.
    for _ in range(2):
        player = Player(setup, table)
        player.record(uses_seeds=not order.neighbours)
        first = player.recording
        if first.output is None or not order.neighbours:
            result = Result("recorded", prints=prints_of(first.log.draws))
            break
        result = Probes(player).run()
        if result.outcome != "unrepeatable":
            break
    result.runs, result.megabytes = setup.runs, round(first.size / 2**20, 1)
    result.seconds = round((time.monotonic() - started) / setup.runs, 3)
    return first.output, first.info, result


def replay_share(setup: Setup, order: str) -> str:
    """Runs the replays that another worker's trace offered. Returns "" if they cannot serve it."""
    _install(setup)
    source, fingerprint, wanted = unpacked(order)
    player = Player(setup, *source)
    player.record()
    if fingerprint_of(player.recording) != fingerprint:
        return ""
    return answer_of([player.replay(*each) for each in unpacked(wanted, player.recording)])


def _install(setup: Setup) -> None:
    hooks.install(setup.order.functions, global_seed(setup.order, setup.arguments["seed"]))
    if setup.order.shortcuts:
        shortcuts.install()


def global_seed(order: Order, seed: int | None) -> int | None:
    """A fit with no seed is replayed too, so the global generators must start alike each time."""
    return 0 if seed is None and order.neighbours else seed


class Probes:
    """Each probe returns a fault, or None. It may rest on what those before it have shown."""

    def __init__(self, player: Player) -> None:
        self._player, self._schema, self._rows = player, player.schema, len(player.table)
        self._far_table = tables.unrelated_table(self._schema, self._rows)
        self._was_stacked = bool(player.recording.stacked)
        self._thresholded: set[Stack] = set()
        self._estimates: dict[Stack, Estimate] = {}
        self._replays: Replays | None = None

    def run(self) -> Result:
        for probe in (
            self.is_repeatable,
            self.ignores_the_clock,
            self.draws_as_declared,
            self.hides_cells_that_occur,
            self.ignores_other_rows,
            self.ignores_odd_tables,
            self.fills_in_nothing,
        ):
            if result := probe():
                break
        else:
            result = self.account_for_all()
        if self._replays and result.uses_row_count is None:
            result.uses_row_count = self._replays.longer.differs
        return result

    @property
    def replays(self) -> Replays:
        self._replays = self._replays or find_noise(self._player, self._far_table)
        return self._replays

    def is_repeatable(self) -> Result | None:
        again = self._player.replay()
        if again.divergence:
            cause = "seed" if again.divergence.cause == "seed" else "unseen"
            return fault("unrepeatable", cause, again.divergence.stack)
        if again.columns or again.moved:
            return fault("unrepeatable", "unseen", min(again.moved, default=()))
        self._player.prefetch([(t, LENIENT) for t in self._odd_tables()], _RUNS_TO_FIND_NOISE)
        return None

    def ignores_the_clock(self) -> Result | None:
        """A coarse clock gives every replay the same seed, and an attacker too."""
        if not self._player.recording.log.reads_the_clock:
            return None
        later = self._player.replay(options=replace(LENIENT, shifts_the_clock=True))
        seeded = [stack for stack, cause in later.diverged.items() if cause == "seed"]
        return fault("unrepeatable", "seed", seeded[0]) if seeded else None

    def draws_as_declared(self) -> Result | None:
        for place, detail in named.faults.items():
            if detail:
                return Result("misdrawn", "misdrawn", place, detail=detail)
        return None

    def hides_cells_that_occur(self) -> Result | None:
        """Where other rows give more or fewer noisy values, only a threshold can hide that."""
        player, far = self._player, self.replays.far
        stacks = {stack for stack, cause in far.diverged.items() if cause == "count"}
        stacks = {stack for stack in stacks if stack in player.recording.by_stack}
        kinds = {each.kind for each in player.measurements(stacks)}
        if not stacks or kinds & {"choice", "selection"} or "seed" in far.diverged.values():
            return None
        if shown := thresholds.shown_cells(player, stacks, self._other_tables()):
            stack = next(each for each in far.diverged if each in stacks)
            result = fault("bypass", "count", stack, doubts.of_bypass(player, far))
            return replace(result, columns=list(shown[1].columns))
        self._thresholded, self._replays, player.has_fixed_cells = stacks, None, True
        player.table, self._far_table = (
            tables.ranked_table(self._schema, self._rows, ratio) for ratio in _RATIOS
        )
        player.record()
        # Few cells of a short table pass the threshold. So all are also tried far above it.
        high = [
            thresholds.overridden(player, stacks, t, 1000) for t in (player.table, self._far_table)
        ]
        if any(each.output is None for each in high):
            return fault("unmeasured", "sensitivity", min(stacks))
        if player.changed_columns(high[0].output, high[1].output):
            runs = [
                partial(thresholds.overridden, player, stacks, each.table, 1000) for each in high
            ]
            places = find_escape(runs[0], runs[1], self._rows)
            return fault("bypass", "output", places, doubts.of_other_draws(player))
        return None

    def ignores_other_rows(self) -> Result | None:
        far = self.replays.far
        return self._bypass(self._player, far) if far.differs else None

    def ignores_odd_tables(self) -> Result | None:
        """Some code treats a constant column, an outlier or a row like its own output apart."""
        player, odd = self._player, self._odd_tables()
        player.prefetch([(table, LENIENT) for table in odd])  # in case it has recorded again
        for table in odd:
            if result := self._bypass_on(player, table):
                return result
        return None

    def fills_in_nothing(self) -> Result | None:
        """Some code fills in what its output lacks: where noise empties a cell, or rows are few."""
        player = self._player
        if not player.order.is_first or self._thresholded:
            return None
        alike = tables.one_row_repeated(self._schema, self._rows)
        lowered = self._recorded_anew(alike, ReplayOptions(lowers_noise=True))
        few = (ReplayOptions(arguments={"rows": rows}) for rows in _FEW_ROWS_OUT)
        short = next(filter(None, (self._recorded_anew(player.table, each) for each in few)), None)
        for other in filter(None, (lowered, short)):
            if result := self._bypass_on(other, self._far_table):
                return result
        return None

    def account_for_all(self) -> Result:
        """A neighbour may move a value that no rows had moved. That is then measured too."""
        player = self._player
        for _ in range(_ACCOUNTS):
            known, by_length = player.moved, player.moved_by_length_alone
            result = self.has_known_noise() or self.shares_no_noise() or self.measure_mechanisms()
            new = player.moved - known if result.outcome == "explained" else set()
            if not (new := new | (by_length - player.moved_by_length_alone)):
                return result
        missed = fault("unmeasured", "sensitivity", min(new), result.doubt)
        return replace(missed, mechanisms=result.mechanisms, neighbours=result.neighbours)

    def has_known_noise(self) -> Result | None:
        player = self._player
        self._estimates |= estimate_noise(player)
        for stack in player.moved:
            uses.skip_unused_values(player, stack, self.replays.far)
        for stack, estimate in self._estimates.items():
            if estimate.problem == "bounded":
                doubt = doubts.of_bounded_noise(player, stack) or self._doubt_of_size()
                return fault("bypass", "bounded", stack, doubt)
        return None

    def shares_no_noise(self) -> Result | None:
        return uses.shared_noise(self._player, self.replays.far)

    def measure_mechanisms(self) -> Result:
        player = self._player
        result = measure(player, self.replays, self._estimates, self._probes())
        if self._thresholded:
            estimates = [self._estimates[s] for s in self._thresholded if s in self._estimates]
            result.threshold_delta = thresholds.threshold_delta(
                player, self._thresholded, estimates
            )
        accounted = {place for each in result.mechanisms for place in each.drawn_at}
        result.doubt = result.doubt or self._doubt_of_size(accounted)
        return result

    def _probes(self) -> list[Array]:
        """Returns the rows to add. Where only the cells that occur have noise, they must occur."""
        if self._thresholded:
            return list(np.unique(self._player.table, axis=0)[::-1])
        lowest = tables.lowest_rows(self._schema, 1)[0]
        return [*tables.extreme_rows(self._schema), lowest, tables.out_of_bounds(self._schema)]

    def _odd_tables(self) -> list[Array]:
        player = self._player
        if not player.order.is_first or self._thresholded:
            return []
        near = tables.with_row(player.table, tables.places(self._rows)[0], self._probes()[0])
        return [*list(self._other_tables())[1:], near]

    def _other_tables(self) -> Iterator[Array]:
        yield self._far_table
        if self._player.order.is_first:
            yield tables.one_row_repeated(self._schema, self._rows)
            yield tables.one_row_apart(self._schema, self._rows)
            yield tables.few_values(self._schema, self._rows)
            yield tables.echo(self._schema, self._player.recording.output, self._rows)
            if self._player.recording.trains:
                # At a corner the loss may rise, which shows a choice or a stop by the real loss.
                yield tables.lowest_rows(self._schema, self._rows)
                yield np.tile(tables.extreme_rows(self._schema)[0], (self._rows, 1))

    def _recorded_anew(self, table: Array, options: ReplayOptions) -> Player | None:
        other = Player(self._player.setup, table, self._player.knowledge, options)
        with suppress(Exception, SystemExit):
            other.record()
        return None if other.recording.output is None else other

    def _doubt_of_size(self, accounted: Collection[str] = ()) -> str:
        stacking = doubts.of_stacking(self._player, was_stacked=self._was_stacked)
        return stacking or doubts.of_other_draws(self._player, accounted)

    def _bypass_on(self, player: Player, table: Array) -> Result | None:
        replay = player.replay(table, LENIENT)
        if not replay.differs or self._is_saturated_model(player, replay):
            return None
        return self._bypass(player, replay)

    def _is_saturated_model(self, player: Player, replay: Replay) -> bool:
        """An extreme case can clamp a latent draw's spread, which then looks like a measurement.

        It is none if the usual fit makes the same sums, and if the output is the same with its
        own result, a very high one and a very low one. A threshold may seldom be passed.
        """
        usual = self._player.recording
        new = replay.diverged.keys() - usual.by_stack.keys()
        takes_usual_path = replay.log.visited | player.recording.log.visited <= usual.log.visited
        if not (usual.trains and new and takes_usual_path) or replay.columns:
            return False
        extremes = (replace(LENIENT, overridden=new, override=s * uses.FAR) for s in (1, -1))
        return not any(player.replay(replay.table, each).differs for each in extremes)

    def _bypass(self, player: Player, replay: Replay) -> Result:
        # Unseen noise with few values can come out the same once, and that is no ground to accuse.
        for _ in range(_CONFIRMING_REPLAYS if player.order.is_first else 1):
            if player.replay().differs:
                return fault("unrepeatable", "unseen", ())
        if not (divergence := replay.divergence):
            runs: list[Callable[[], object]] = [
                partial(player.replay, t) for t in (None, replay.table)
            ]
            places = find_escape(runs[0], runs[1], len(player.table))
            result = fault("bypass", "output", places, doubts.of_bypass(player, replay))
            return replace(result, columns=list(replay.columns))
        doubt = "" if divergence.cause == "seed" else doubts.of_bypass(player, replay)
        if divergence.cause == "scale":
            arguments = player.setup.arguments
            ratio = self._ratio_of_scales(player)
            doubt = doubt or doubts.of_scale(ratio, arguments["epsilon"], arguments["delta"])
        elif divergence.cause in ("path", "crash", "refusal"):
            doubt = doubt or "A path that follows the rows can be correct, though it seldom is."
        return fault("bypass", divergence.cause, divergence.stack, doubt)

    def _ratio_of_scales(self, player: Player) -> float:
        """Returns the largest factor by which replacing one row changes a scale."""
        place = tables.places(len(player.table))[0]
        lowest = tables.lowest_rows(self._schema, len(player.table))
        changed = [tables.with_row(player.table, place, row) for row in self._probes()]
        pairs = [(None, table) for table in changed]
        pairs.append((lowest, tables.with_row(lowest, place, self._probes()[0])))
        ratios = [1.0]
        for one, other in pairs:
            before = player.replay(one, LENIENT).rescaled
            after = player.replay(other, LENIENT).rescaled
            for each in {*before, *after}:
                low, high = sorted((before.get(each, 1), after.get(each, 1)))
                ratios.append(1 if low == high else high / max(low, 1e-12))
        return max(ratios)
