"""A long step shows that it is still going, also where it has no trials to count."""

import io
import re
import threading

import pytest

from synthgate.session import progress
from synthgate.session.progress import ProgressDisplay


class Stream(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.isatty = lambda: is_terminal
        self.has_status = threading.Event()

    def write(self, text):
        written = super().write(text)
        if "so far" in text or " left" in text:
            self.has_status.set()
        return written


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("_TICK_SECONDS", "_BAR_AFTER_SECONDS", "_FIRST_LOG_SECONDS", "_LOG_EVERY_SECONDS"):
        monkeypatch.setattr(progress, name, 0.01)


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize(("trials", "count"), [(0, ""), (3, "0/3 trials, ")])
def test_a_step_shows_its_time_while_nothing_finishes(is_terminal, trials, count):
    stream = Stream(is_terminal)
    display = ProgressDisplay(stream)
    with display.during("reading"):
        if trials:
            display.planned(trials, 10)
        assert stream.has_status.wait(60)
    assert re.search(rf" {count}\d+:\d\d so far, reading", stream.getvalue())


@pytest.mark.parametrize(("done", "shown"), [(200, "so far"), (20_000, "left")])
def test_the_time_left_is_not_guessed_from_a_sliver_of_the_work(done, shown):
    stream = Stream(is_terminal=False)
    display = ProgressDisplay(stream)
    with display.during("tracing"):
        display.planned(2, 34_000)
        display.finished(done)
        while "1/2 trials" not in stream.getvalue():
            stream.has_status.clear()
            assert stream.has_status.wait(60)
    assert re.search(rf"1/2 trials, (about )?\d+:\d\d {shown}, tracing", stream.getvalue())


def test_nothing_is_shown_after_a_step_has_raised():
    stream, before = Stream(is_terminal=False), set(threading.enumerate())
    with pytest.raises(KeyError), ProgressDisplay(stream).during("reading"):
        raise KeyError
    shown = stream.getvalue()
    for clock in set(threading.enumerate()) - before:
        clock.join(60)
        assert not clock.is_alive()
    assert stream.getvalue() == shown
