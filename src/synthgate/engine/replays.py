"""Runs a trace's replays side by side: it carries the shares that the trace offers to other slots.

The trace runs whatever has not come back (see `tracer/prefetching.py`). So nothing here can change
its result, and a share that fails is simply dropped.
"""

from __future__ import annotations

import threading
import uuid
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace

from ..errors import InputError
from ..model.records import JsonObject
from ..worker import SPECIAL
from .environments import Environment
from .sites import Rows, Site
from .slots import Slots, Ticket
from .workers import FitOutput

_POLL_SECONDS = 0.1
_LAST = 10**6  # a share's place in the queue: it yields to its audit's other fits


def fit_with_replays(
    site: Site,
    slots: Slots,
    environment: Environment,
    train: Rows,
    arguments: JsonObject,
    cancelled: threading.Event,
) -> FitOutput:
    """Runs a fit. If that is a trace and there are several slots, they take some of its replays."""
    special = arguments.get(SPECIAL, {})
    if not special.get("trace", {}).get("neighbours") or slots.count < 2:
        return site.fit(environment, train, arguments, cancelled)
    mailbox = uuid.uuid4().hex
    withdrawn: dict[str, threading.Event] = {}
    running: dict[str, Future[FitOutput | None]] = {}
    modules: dict[str, list[str]] = {}

    def fit(more: JsonObject, ended: threading.Event) -> FitOutput:
        return site.fit(environment, train, arguments | {SPECIAL: special | more}, ended)

    def replay(name: str, order: str) -> FitOutput | None:
        ticket = Ticket(f"{mailbox} {name}", is_ahead=False, place=_LAST + int(name))
        with suppress(CancelledError, InputError, OSError), slots.taken(ticket, withdrawn[name]):
            return fit({"replays": order}, withdrawn[name])
        return None

    def exchange() -> None:
        answers = {}
        for name in [name for name, future in running.items() if future.done()]:
            if (output := running.pop(name).result()) and output.replays:
                answers[name] = output.replays
                modules.update(output.modules)
        orders = site.exchange(mailbox, answers, set(withdrawn))
        for name in running.keys() - orders.keys():
            withdrawn[name].set()
        for name in sorted(orders.keys() - withdrawn.keys(), key=int):
            withdrawn[name] = threading.Event()
            running[name] = threads.submit(replay, name, orders[name])

    with ThreadPoolExecutor(slots.count + 1, thread_name_prefix="synthgate-replays") as threads:
        trace = threads.submit(fit, {"mailbox": mailbox, "slots": slots.count}, cancelled)
        try:
            while not wait([trace], _POLL_SECONDS).done:
                exchange()
        finally:
            for event in withdrawn.values():
                event.set()
    # A stored trace holds only while all that its replays imported is unchanged.
    return replace(trace.result(), modules=modules | trace.result().modules)
