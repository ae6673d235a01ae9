"""Hands a site's slots to the jobs of several audits, the most urgent first."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

_CHECK_SECONDS = 0.2


@dataclass(eq=False)
class Ticket:
    """A job's place in the queue.

    Jobs with one `key` take turns: the later finds the result stored, and holds no slot idle.
    """

    key: str
    is_ahead: bool  # for an audit whose test has not begun
    place: int  # in its batch, so that a long batch does not hold up the short ones of a search
    admitted: threading.Event = field(default_factory=threading.Event)


class Slots:
    def __init__(self) -> None:
        self.count = 1
        self._waiting: list[Ticket] = []
        self._running: dict[str, Ticket] = {}
        self._lock = threading.Lock()

    def resize(self, count: int) -> None:
        with self._lock:
            self.count = count
            self._admit()

    @contextlib.contextmanager
    def taken(self, ticket: Ticket, cancelled: threading.Event) -> Iterator[None]:
        with self._lock:
            self._waiting.append(ticket)
            self._admit()
        try:
            while not ticket.admitted.wait(_CHECK_SECONDS):
                if cancelled.is_set():
                    raise CancelledError
            yield
        finally:
            with self._lock:
                if ticket.admitted.is_set():
                    del self._running[ticket.key]
                else:
                    self._waiting.remove(ticket)
                self._admit()

    def _admit(self) -> None:
        for ticket in sorted(self._waiting, key=lambda each: (each.is_ahead, each.place)):
            if len(self._running) >= self.count:
                return
            # One slot is kept for the audit that the user is waiting for.
            if ticket.is_ahead and self._running_ahead() >= self.count - 1:
                return
            if ticket.key not in self._running:
                self._waiting.remove(ticket)
                self._running[ticket.key] = ticket
                ticket.admitted.set()

    def _running_ahead(self) -> int:
        """Leaves out a prefetched job that the current audit is waiting for."""
        awaited = {ticket.key for ticket in self._waiting if not ticket.is_ahead}
        return sum(each.is_ahead and key not in awaited for key, each in self._running.items())
