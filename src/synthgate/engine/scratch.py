"""A worker's temporary folder, which holds private rows while it fits."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
import signal
import tempfile
from pathlib import Path

import psutil

_PREFIX = "synthgate-worker-"
_GROUP = "process-group"


class Scratch:
    """A temporary folder.

    Locked for as long as its run lives, so that a later run can tell if it was left behind.
    """

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        self._lock = os.open(self.path, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def belongs_to(self, group: int) -> None:
        (self.path / _GROUP).write_text(str(group))

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
        os.close(self._lock)


def sweep() -> None:
    """Removes what a killed run's workers could not, because they were killed too or stuck."""
    for folder in Path(tempfile.gettempdir()).resolve().glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            # An empty one may be just about to be locked.
            if folder.lstat().st_uid == os.getuid() and any(folder.iterdir()):
                lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
                stack.callback(os.close, lock)
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                _stop_worker(folder)
                shutil.rmtree(folder, ignore_errors=True)


def _stop_worker(folder: Path) -> None:
    with contextlib.suppress(OSError, ValueError, psutil.Error):
        group = int((folder / _GROUP).read_text())
        # The number may since have gone to another process.
        if psutil.Process(group).environ().get("TMPDIR") == str(folder):
            os.killpg(group, signal.SIGKILL)
