"""Finds the lines by which the rows reach the output around the noise.

Two replays are watched line by line. A value is *tainted* if only the second has it. Each tainted
value is linked to the tainted ones that its line read. The links lead back from the output to the
rows, and the first line on them that sums the rows up is where they escape.
"""

from __future__ import annotations

import ast
import sys
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .arrays import as_numbers, checksum, is_tensor
from .places import Stack, own_file
from .runs import Run

_MOST_VISITS = 40  # of one line; a loop has shown what it does by then
_MOST_PARTS, _MOST_DEPTH = 64, 5  # of one variable
_FEW = 2  # visits, as of a line that is in no training loop


class Value(NamedTuple):
    digest: int
    is_per_row: bool
    is_weight: bool = False


class Origin(NamedTuple):
    order: int
    place: str
    inputs: list[Value]


def find_escape(same: Callable[[], object], other: Callable[[], object], rows: int) -> Stack:
    """Takes two replays whose outputs differ. Returns the lines, from the rows to the output."""
    usual, watcher = _Watcher(rows), _Watcher(rows)
    usual.watch(same)
    watcher.untainted = usual.seen
    watcher.watch(other)
    chain: list[tuple[Value, str]] = []
    inputs = watcher.returned
    while known := [each for each in inputs if each in watcher.origins]:
        value = min(known, key=lambda each: (each.is_per_row, watcher.origins[each].order))
        origin = watcher.origins.pop(value)
        chain.insert(0, (value, origin.place))
        inputs = origin.inputs
    # What goes into a whole table of rows, such as a row that is being encoded, has not escaped.
    sums = [i for i in range(1, len(chain)) if chain[i - 1][0].is_per_row > chain[i][0].is_per_row]
    chain = chain[max(sums, default=0) :]
    for start, (value, place) in enumerate(chain):
        if value.is_weight:
            # A model that is trained on the rows is at fault where its weights first change.
            chain = chain[start:] if watcher.visits[place] > _FEW else chain
            break
    summaries = [place for value, place in chain if not value.is_per_row]
    only_one_ran = [
        place
        for one, other_one in ((usual, watcher), (watcher, usual))
        for place in one.visits
        if not other_one.visits[place]
    ]
    return tuple(summaries or [place for _, place in chain[-1:]] or only_one_ran[-1:])


class _Watcher:
    def __init__(self, rows: int) -> None:
        self.seen: set[Value] = set()
        self.untainted: set[Value] | None = None
        self.origins: dict[Value, Origin] = {}
        self.returned: list[Value] = []  # tainted, by the last function to return
        self.visits: Counter[str] = Counter()
        self._rows = rows
        self._running: dict[FrameType, tuple[int, list[Value]]] = {}  # a line, and what it read

    def watch(self, replay: Callable[[], object]) -> None:
        sys.settrace(
            lambda frame, *_: self._on_event if own_file(frame.f_code.co_filename) else None
        )
        try:
            replay()
        finally:
            sys.settrace(None)

    def _on_event(self, frame: FrameType, event: str, result: object) -> Any:
        if event == "exception" or not (run := Run.current):
            return self._on_event
        with run.paused():
            has_begun = frame in self._running
            line, read = self._running.pop(frame, (frame.f_lineno, []))
            place = f"{own_file(frame.f_code.co_filename)}:{line}"
            if has_begun and self.visits[place] <= _MOST_VISITS:
                self._link(self._values_on(frame, line), place, read)
            if event == "return":
                if self.visits[place] <= _MOST_VISITS:
                    self.returned = self._link(list(self._parts(result)), place, read)
                if frame.f_back in self._running:
                    self._running[frame.f_back][1].extend(self.returned)
                return self._on_event
            place = f"{own_file(frame.f_code.co_filename)}:{frame.f_lineno}"
            self.visits[place] += 1
            is_watched = self.visits[place] <= _MOST_VISITS
            values = self._values_on(frame, frame.f_lineno) if is_watched else []
            if not has_begun and frame.f_back in self._running:  # the caller made its arguments
                caller, callers_read = self._running[frame.f_back]
                made_at = f"{own_file(frame.f_back.f_code.co_filename)}:{caller}"
                arguments = self._parts(dict(frame.f_locals)) if is_watched else ()
                self._link(list(arguments), made_at, callers_read)
            # A line that reads nothing tainted may follow a test, or a turn of a loop, that did.
            self._running[frame] = frame.f_lineno, self._link(values, place, read) or read
        return self._on_event

    def _link(self, values: list[Value], place: str, read: list[Value]) -> list[Value]:
        """Notes where the new ones among the values came from. Returns those that are tainted."""
        if self.untainted is None:
            self.seen.update(values)
            return []
        tainted = [each for each in values if each not in self.untainted]
        for value in tainted:
            if value not in self.origins:
                self.origins[value] = Origin(len(self.origins), place, list(read))
        return tainted

    def _values_on(self, frame: FrameType, line: int) -> list[Value]:
        variables = frame.f_locals
        names = _names_by_line(frame.f_code.co_filename).get(line, ())
        found = [_look_up(variables, name) for name in names if name[0] in variables]
        return [value for each in found for value in self._parts(each)]

    def _parts(self, thing: Any, depth: int = 0) -> Iterator[Value]:
        if isinstance(thing, (pd.DataFrame, pd.Series, pd.Index)):
            thing = thing.to_numpy()
        if (numbers := as_numbers(thing)) is not None:
            is_weight = is_tensor(thing) and type(thing).__name__ == "Parameter"
            yield Value(checksum(numbers), self._rows in numbers.shape, is_weight)
            yield from self._parts(thing.grad, depth + 1) if is_weight else ()
        elif isinstance(thing, np.ndarray):
            yield Value(zlib.crc32(repr(thing.tolist()).encode()), self._rows in thing.shape)
        elif isinstance(thing, str):
            yield Value(zlib.crc32(thing.encode(errors="replace")), False)
        elif depth < _MOST_DEPTH and not isinstance(thing, (type, ModuleType)):
            with suppress(AttributeError):  # it is still being built
                for part in _contents(thing)[:_MOST_PARTS]:
                    yield from self._parts(part, depth + 1)


def _contents(thing: Any) -> list[Any]:
    if isinstance(thing, dict):
        return [*thing.values(), tuple(each for each in thing if isinstance(each, str))]
    if isinstance(thing, (list, tuple, set)):
        return list(thing)
    if hasattr(type(thing), "named_buffers"):  # a PyTorch module
        return [*thing.parameters(), *thing.buffers()]
    if hasattr(type(thing), "zero_grad"):  # its optimizer
        return [each for group in thing.param_groups for each in group["params"]]
    return list(getattr(thing, "__dict__", {}).values())


def _look_up(variables: dict[str, Any], name: tuple[str, ...]) -> Any:
    """Takes only the attribute of an object that a line names. No property is run."""
    thing = variables[name[0]]
    return getattr(thing, "__dict__", {}).get(name[-1], thing) if len(name) > 1 else thing


@cache
def _names_by_line(filename: str) -> dict[int, list[tuple[str, ...]]]:
    """Gives each line the variables of its statement, without those of the statement's body."""
    try:
        tree = ast.parse(Path(filename).read_bytes())
    except (OSError, SyntaxError):
        return {}
    names = {}
    for statement in (node for node in ast.walk(tree) if isinstance(node, ast.stmt)):
        own = [part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt)]
        nodes = [node for part in own for node in ast.walk(part)]
        attributes = {n.value: n.attr for n in nodes if isinstance(n, ast.Attribute)}
        found = [
            (node.id, *filter(None, [attributes.get(node)]))
            for node in nodes
            if isinstance(node, ast.Name)
        ]
        for line in {statement.lineno, *(getattr(node, "lineno", 0) for node in nodes)}:
            names[line] = list(dict.fromkeys(found))
    return names
