"""A progress bar on a terminal, and a line now and then in a log."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn

_TICK_SECONDS = 1
_BAR_AFTER_SECONDS = 2  # for a step with no trials
_FIRST_LOG_SECONDS, _LOG_EVERY_SECONDS = 8, 30
_ENOUGH_TO_ESTIMATE = 0.1  # of the work: a short first trial says little about a long one


class ProgressDisplay:
    """Follows one step at a time: it counts the trials that are to run, or else the time so far.

    The total grows when an undecided claim asks for more fits.
    """

    def __init__(self, stream: TextIO | None) -> None:
        self._console = Console(file=stream, quiet=stream is None, markup=False, highlight=False)
        self._bar: Progress | None = None
        self._lock = threading.RLock()  # a clock shows the progress, since one fit may take hours
        self._ended = threading.Event()
        self._title, self._printed = "", True
        self._jobs = self._jobs_done = self._work = self._work_done = 0
        self._started = time.monotonic()
        self._next_log = self._started + _FIRST_LOG_SECONDS

    def begin(self, title: str, *, at_line_start: bool = False) -> None:
        """Starts on another step. On a terminal, pytest has left its cursor after a test's name."""
        with self._lock:
            self.end()
            self._title, self._printed = title, at_line_start
            self._jobs = self._jobs_done = self._work = self._work_done = 0
            self._started, self._ended = time.monotonic(), threading.Event()
            threading.Thread(target=self._tick, args=[self._ended], daemon=True).start()

    @contextmanager
    def during(self, title: str, *, at_line_start: bool = True) -> Iterator[None]:
        self.begin(title, at_line_start=at_line_start)
        try:
            yield
        finally:
            self.end()

    def say(self, line: str) -> None:
        with self._lock:
            self._start_line()
            self._console.print(line, soft_wrap=True)

    def planned(self, jobs: int, work: int) -> None:
        with self._lock:
            self._jobs += jobs
            self._work += work
            self._show()

    def finished(self, work: int) -> None:
        with self._lock:
            self._jobs_done += 1
            self._work_done += work
            self._show()

    def end(self) -> None:
        with self._lock:
            self._ended.set()
            if self._bar:
                self._bar.stop()
                self._bar = None

    def _tick(self, ended: threading.Event) -> None:
        while not ended.wait(_TICK_SECONDS):
            with self._lock, suppress(OSError):  # the work goes on if its reader has left
                if not ended.is_set():
                    self._show()

    def _show(self) -> None:
        now = time.monotonic()
        if not self._console.is_interactive:
            if now >= self._next_log:
                self._next_log = now + _LOG_EVERY_SECONDS
                self.say(f"  {self._status(now - self._started)}")
        elif self._jobs or now - self._started >= _BAR_AFTER_SECONDS:
            bar = self._bar = self._bar or self._new_bar()
            (task,) = bar.task_ids
            # One short of full, since more may follow and a finished bar stops spinning.
            status, total = self._status(now - self._started), self._work + 1
            bar.update(task, description=status, completed=self._work_done, total=total)

    def _new_bar(self) -> Progress:
        self._start_line()
        bar = Progress(
            SpinnerColumn(),
            BarColumn(bar_width=20),
            TextColumn("{task.description}", markup=False),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=4,
        )
        bar.add_task("")
        bar.start()
        return bar

    def _status(self, seconds: float) -> str:
        count = f"{self._jobs_done}/{self._jobs} trials, " if self._jobs_done < self._jobs else ""
        if not count or self._work_done <= _ENOUGH_TO_ESTIMATE * self._work:
            return f"{count}{_clock(seconds)} so far, {self._title}"
        left = seconds / self._work_done * (self._work - self._work_done)
        return f"{count}about {_clock(left)} left, {self._title}"

    def _start_line(self) -> None:
        if not self._printed:
            self._console.print()
            self._printed = True


def _clock(seconds: float) -> str:
    return "{}:{:02}".format(*divmod(round(seconds), 60))
