"""Warm worker processes, each in its own process group."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import CancelledError
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from .._bench import ANSWERED
from .._data.table import Table
from .environments import LAUNCHER, Environment, adapter_address, worker_variables

_POLL_SECONDS = 0.1
_MAX_GROWTH = 512 << 20  # bytes gained since its first fit at which a worker is replaced
_LOG_TAIL = 64 << 10
_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP}


@dataclass(frozen=True)
class Outcome:
    record: dict[str, Any]
    values: NDArray[np.float64] | None
    log: bytes


class WorkerPool:
    """Keeps at most `size` workers, for at most that many callers at once."""

    def __init__(self, size: int, cache: Path, timeout: float) -> None:
        self._size = size
        self._cache = cache
        self._timeout = timeout
        self._idle: list[_Worker] = []
        self._busy = 0
        self._lock = threading.Lock()

    def fit(
        self,
        environment: Environment,
        train: Table,
        arguments: dict[str, Any],
        cancelled: threading.Event,
    ) -> Outcome:
        # A library that seeds itself on import shows it only in a process's first fit.
        worker = self._take(environment, fresh=arguments["seed"] is None)
        reusable = False
        try:
            outcome = worker.fit(train, arguments, self._timeout, cancelled)
            reusable = outcome.record["status"] in ANSWERED and not worker.has_grown()
            return outcome
        finally:
            with self._lock:
                self._busy -= 1
                if reusable:
                    self._idle.append(worker)
                else:
                    worker.stop()

    def close(self) -> None:
        with self._lock:
            while self._idle:
                self._idle.pop().stop()

    def _take(self, environment: Environment, *, fresh: bool) -> _Worker:
        with self._lock:
            worker = next((w for w in self._idle if not fresh and w.can_serve(environment)), None)
            if worker:
                self._idle.remove(worker)
            else:
                if self._idle and len(self._idle) + self._busy >= self._size:
                    self._idle.pop(0).stop()
                worker = _Worker(environment, self._cache)
            self._busy += 1
            return worker


class _Worker:
    def __init__(self, environment: Environment, cache: Path) -> None:
        self._environment = environment
        self._scratch = Path(tempfile.mkdtemp(prefix="synthgate-"))
        self._settled_memory: int | None = None
        self._peak_memory = 0
        variables = worker_variables(environment.python)
        variables |= {"TMPDIR": str(self._scratch), "SYNTHGATE_CACHE": str(cache)}
        if environment.device == "cpu":
            variables["CUDA_VISIBLE_DEVICES"] = ""
        self._log = (self._scratch / "worker.log").open("a+b")
        self._process = subprocess.Popen(
            [environment.python, "-u", "-X", "faulthandler", LAUNCHER, "serve"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            cwd=self._scratch,
            env=variables,
            start_new_session=True,
        )

    def can_serve(self, environment: Environment) -> bool:
        """Cards that differ only in their parameters can share a worker."""
        own = self._environment
        same = (environment.python, environment.device) == (own.python, own.device)
        address = adapter_address(environment.synthesizer) == adapter_address(own.synthesizer)
        return same and address and self._process.poll() is None

    def fit(
        self, train: Table, arguments: dict[str, Any], timeout: float, cancelled: threading.Event
    ) -> Outcome:
        started = time.monotonic()
        self._log.truncate(0)
        self._peak_memory = 0
        np.savez(self._scratch / "train.npz", values=train.values)
        request = {
            "adapter": adapter_address(self._environment.synthesizer),
            "schema": train.schema,
            "arguments": arguments,
        }
        # The request goes in a file, so that a stuck worker can never block this write.
        (self._scratch / "request.json").write_text(json.dumps(request))
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")
        record = self._await_reply(started + timeout, cancelled)
        record["seconds"] = round(time.monotonic() - started, 3)
        record["peak_memory_mb"] = max(self._peak_memory, self._memory()) >> 20
        values = None
        if record["status"] == "ok":
            with np.load(self._scratch / "synthetic.npz") as stored:
                values = stored["values"]
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL))
        return Outcome(record, values, self._log.read(_LOG_TAIL))

    def has_grown(self) -> bool:
        memory = self._memory()
        self._settled_memory = self._settled_memory or memory
        return memory - self._settled_memory > _MAX_GROWTH

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._process, self._log:  # closes the pipes and reaps the process
            pass
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _await_reply(self, deadline: float, cancelled: threading.Event) -> dict[str, Any]:
        assert self._process.stdout
        while not cancelled.is_set():
            if select.select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
                if os.read(self._process.stdout.fileno(), 1):
                    return dict(json.loads((self._scratch / "reply.json").read_text()))
                time.sleep(_POLL_SECONDS)
            # A child that the adapter forked keeps the pipe open, so its end proves nothing.
            if (code := self._process.poll()) is not None:
                return _death(code)
            if time.monotonic() > deadline:
                message = "it ran past the time limit; raise --audit-timeout if it needs longer"
                return {"status": "timeout", "message": message, "transient": True}
            self._peak_memory = max(self._peak_memory, self._memory())
        raise CancelledError

    def _memory(self) -> int:
        try:
            return int(psutil.Process(self._process.pid).memory_info().rss)
        except psutil.Error:
            return 0


def _death(code: int) -> dict[str, Any]:
    if code >= 0:
        message = f"its process exited with status {code}"
    else:
        message = f"its process died of signal {-code} ({signal.strsignal(-code)})"
        message += ", which usually means that memory ran out" if code == -signal.SIGKILL else ""
    # Status 1 is the worker's own failure, such as a full disk.
    return {"status": "crashed", "message": message, "transient": code in {1, *_FROM_OUTSIDE}}
