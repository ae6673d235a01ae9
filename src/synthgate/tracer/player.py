"""Runs the adapter: once to record it, and then on other tables with its noise frozen."""

from __future__ import annotations

import time
import traceback
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .arrays import Array
from .draws import Draws, Sampler
from .hooks import named
from .mailbox import Mailbox
from .places import Stack, own_file
from .prefetching import Prefetcher, Source, Wanted
from .recording import Knowledge, Log, Measurement, Recording, Replay, ReplayOptions
from .result import Order
from .runs import Recorder, Replayer, Run, Stopped

# Takes a table, arguments in place of the usual, and a function to show the adapter to.
# Returns the output, or None for a refusal, and what the adapter reported.
Fit = Callable[[Array, Mapping[str, Any], Callable[[Any], None]], "tuple[Array | None, Any]"]

AS_RECORDED = ReplayOptions()
LENIENT = ReplayOptions(is_lenient=True)


@dataclass
class Setup:
    """What all the runs of one trace share."""

    fit: Fit
    schema: Mapping[str, Any]
    order: Order
    arguments: Mapping[str, Any]  # the adapter's
    mailbox: Mailbox | None = None  # if other workers may take some of the replays
    slots: int = 1
    runs: int = 0


class Player:
    def __init__(
        self,
        setup: Setup,
        table: Array,
        knowledge: Knowledge | None = None,
        options: ReplayOptions = AS_RECORDED,
    ) -> None:
        """`options` are those of the recording. Its `arguments` also hold for each replay."""
        self.setup, self.schema, self.order = setup, setup.schema, setup.order
        self.table, self.knowledge, self._options = table, knowledge or Knowledge(), options
        self.recording = Recording(Log(Draws()))
        self._prefetcher: Prefetcher | None = None
        self._seconds: dict[bool, float] = {}  # of the latest replay, by whether it ran to the end
        self.moved_by: dict[Stack, Array] = {}  # a table that moved each, as long as ours if any is
        # Two tables of one length, which is not ours, gave each of these different values.
        self._moved_at_one_length: set[Stack] = set()
        self._checksums_by_length: dict[int, dict[Measurement, int | None]] = {}
        self.has_fixed_cells = False  # other tables must have the same cells, in the same order
        self._output_samplers: set[Sampler] | None = None
        # Where counts may be as many as the output's rows, a shape says nothing.
        rows = setup.arguments["rows"]
        self._output_rows = -1 if options.arguments or rows == len(table) else rows

    @property
    def moved(self) -> set[Stack]:
        return set(self.moved_by)

    @property
    def moved_by_rows(self) -> set[Stack]:
        """The stacks that move with what the rows hold, and not only with their number."""
        return {stack for stack, table in self.moved_by.items() if len(table) == len(self.table)}

    @property
    def moved_by_length_alone(self) -> set[Stack]:
        """The stacks that move, but have had the same values on all tables of each length."""
        return self.moved - self.moved_by_rows - self._moved_at_one_length

    def record(self, *, uses_seeds: bool = False) -> None:
        recording = self.recording = Recording(Log(Draws(uses_seeds=uses_seeds)))
        self.moved_by, self._moved_at_one_length, self._checksums_by_length = {}, set(), {}
        if self._prefetcher:
            self._prefetcher.withdraw()
        source, started = Source(self.table, self.knowledge, self._options), time.monotonic()
        self._prefetcher = Prefetcher(self.setup.mailbox, self.setup.slots, source, recording)
        self.setup.runs += 1
        run = Recorder(recording, *self._settings(self.table, self._options))
        recording.output, recording.info = self._play(run, self.table, {})
        recording.seconds = time.monotonic() - started

    def learn(self, knowledge: Knowledge) -> None:
        self.knowledge = knowledge
        self.record()

    def prefetch(self, wanted: Sequence[Wanted], runs_before: int = 0) -> None:
        """Says which replays will be asked for, in this order, after about that many other runs."""
        if self._prefetcher and wanted and self._seconds:
            is_whole = wanted[0][1].stop_after is None
            seconds = self._seconds.get(is_whole, max(self._seconds.values()))
            self._prefetcher.offer(wanted, seconds, runs_before)

    def replay(self, table: Array | None = None, options: ReplayOptions = AS_RECORDED) -> Replay:
        assert self._prefetcher
        self.setup.runs += 1
        given = self.table if table is None else table
        replay = self._prefetcher.take(given, options) or self._replayed(given, options)
        if table is not None and not (options.distortion or options.overridden):
            known = self.moved_by_rows if len(table) == len(self.table) else self.moved
            self.moved_by |= dict.fromkeys(replay.moved - known, table)
            if len(table) != len(self.table):
                self._compare_at_its_length(replay)
        return replay

    def _replayed(self, table: Array, options: ReplayOptions) -> Replay:
        replay, started = Replay(Log(Draws()), table), time.monotonic()
        run = Replayer(self.recording, replay, *self._settings(table, options))
        try:
            replay.output, _ = self._play(run, replay.table, options.arguments)
        except (MemoryError, OSError):
            raise
        except (Stopped, Exception, SystemExit) as error:
            if not run.has_stopped:
                replay.diverged.setdefault(_stack_of(error), "crash")
        else:
            if replay.output is None:
                replay.diverged.setdefault((), "refusal")
            elif not run.has_stopped:
                run.finish()
                replay.columns = self.changed_columns(replay.output, self.recording.output)
        if not options.arguments:
            self._compare_seeds(replay)
        self._seconds[options.stop_after is None] = time.monotonic() - started
        return replay

    def other_lengths(self, stacks: Collection[Stack]) -> list[int]:
        """Lists the lengths, other than ours, of the tables that moved any of these."""
        return [
            length
            for length, checksums in self._checksums_by_length.items()
            if any(m.stack in stacks and each != m.checksum for m, each in checksums.items())
        ]

    def changed_columns(self, one: Array, other: Array, tolerance: float = 1e-9) -> tuple[str, ...]:
        names = tuple(self.schema["columns"])
        if np.shape(one) != np.shape(other):
            return names
        is_same: Array = np.isclose(one, other, rtol=tolerance, atol=0, equal_nan=True).all(axis=0)
        return tuple(name for name, same in zip(names, is_same) if not same)

    def measurements(self, stacks: Collection[Stack]) -> list[Measurement]:
        return [each for each in self.recording.measurements if each.stack in stacks]

    def noise_samplers(self, stacks: Collection[Stack]) -> set[Sampler]:
        return {sampler for each in self.measurements(stacks) for sampler in each.samplers}

    @property
    def output_samplers(self) -> set[Sampler]:
        """The samplers that draw the output. They draw more when more rows are asked for."""
        if self._output_samplers is None:
            rows = {**self.setup.arguments, **self._options.arguments}["rows"]
            more = {"rows": rows + rows // 2 + 1}
            then = self.replay(options=replace(LENIENT, arguments=more)).log.draws.usage
            self._output_samplers = {
                sampler
                for sampler, usage in self.recording.log.draws.usage.items()
                if sampler in then and then[sampler].values > usage.values
            }
        return self._output_samplers

    def _settings(self, table: Array, options: ReplayOptions) -> tuple[Any, ...]:
        return self.knowledge, options, len(table), self._output_rows

    def _play(self, run: Run, table: Array, arguments: Mapping[str, Any]) -> tuple[Any, Any]:
        on_load = partial(named.install_in_adapter, self.order.functions)
        Run.current = run
        try:
            return self.setup.fit(table, {**self._options.arguments, **arguments}, on_load)
        finally:
            Run.current = None

    def _compare_at_its_length(self, replay: Replay) -> None:
        first = self._checksums_by_length.setdefault(len(replay.table), {})
        for each in replay.reached:
            if first.setdefault(each, replay.checksum_of(each)) != replay.checksum_of(each):
                self._moved_at_one_length.add(each.stack)

    def _compare_seeds(self, replay: Replay) -> None:
        """A draw's numbers come from its key, so another seed shows only here."""
        recorded = self.recording.log.draws.usage
        for sampler, usage in replay.log.draws.usage.items():
            earlier = recorded[sampler].seedings if sampler in recorded else []
            if any(old.source != new.source for old, new in zip(earlier, usage.seedings)):
                replay.diverged.setdefault(sampler.stack, "seed")


def _stack_of(error: BaseException) -> Stack:
    frames = reversed(traceback.extract_tb(error.__traceback__))
    return tuple(f"{file}:{frame.lineno}" for frame in frames if (file := own_file(frame.filename)))
