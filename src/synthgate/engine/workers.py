"""One worker process, in its own process group, and the limits on its fits."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import psutil
from numpy.typing import NDArray

from ..files import uninterrupted
from ..model.records import JsonObject
from ..model.table import Table
from ..model.trial import Fit
from ..tracer.mailbox import Mailbox
from .environments import LAUNCHER, Environment, adapter_address, worker_variables
from .scratch import Scratch

_POLL_SECONDS = 0.1
_LOOK_SECONDS = 1  # looking for descendants reads every process on the machine
_MAX_GROWTH = 512 << 20  # bytes gained since its first fit at which a worker is replaced
_LINE_BYTES = 16
_LOG_TAIL = 64 << 10
_MAX_OUTPUT = 64 << 20
_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP}


class Cancellation(Protocol):
    def is_set(self) -> bool: ...


class Replicate(NamedTuple):
    train: Table
    seed: int | None


@dataclass(frozen=True)
class FitOutput:
    fit: Fit
    values: NDArray[np.float64] | None
    log: bytes
    # The top-level ones that its worker imported, or tried to, each with its uninstalled files.
    modules: dict[str, list[str]] = field(default_factory=dict)
    replays: str = ""  # in place of values, if it was asked for a share of a trace's replays

    @classmethod
    def lost(cls, message: str) -> FitOutput:
        """Reports a fit that says nothing about the adapter, so the next run tries it again."""
        return cls(Fit(status="crashed", message=message, transient=True), None, b"")


@dataclass(frozen=True)
class Limits:
    """The time and memory for one fit, with every process that it starts."""

    seconds: float
    memory_mb: int


class Worker:
    def __init__(
        self, environment: Environment, gpu: str | None, cache: Path, xla_flags: str = ""
    ) -> None:
        self._environment = environment
        self.gpu = gpu
        self._xla_flags = xla_flags
        self._folder = Scratch()
        self._scratch = self._folder.path
        self.mailbox = Mailbox(self._scratch)
        self._replays: str | None = None
        self._settled_memory: int | None = None
        self._peak_memory = 0
        self._modules: dict[str, list[str]] = {}
        self._reported: list[JsonObject] = []  # of each table in the last reply
        variables = worker_variables(environment.python)
        variables |= {"TMPDIR": str(self._scratch), "SYNTHGATE_CACHE": str(cache)}
        variables["CUDA_VISIBLE_DEVICES"] = gpu or ""
        # The last value of a flag counts, so the user's own stand. They may also name a file.
        own_flags = variables.get("XLA_FLAGS", "").strip()
        if xla_flags and (not own_flags or own_flags.startswith("-")):
            variables["XLA_FLAGS"] = f"{xla_flags} {own_flags}".strip()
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
        self._descendants: set[psutil.Process] = set()
        self._looked = time.monotonic()
        with contextlib.suppress(OSError):  # on a full disk, the fit will say so
            self._folder.belongs_to(self._process.pid)

    def can_serve(self, environment: Environment, gpu: str | None, xla_flags: str) -> bool:
        """Tells whether it can run this fit. Cards that differ only in parameters can share it.

        Not on a GPU: one card's use of it would show in the other's trials.
        """
        if (gpu, xla_flags) != (self.gpu, self._xla_flags) or self._process.poll() is not None:
            return False
        if gpu is not None:
            return environment is self._environment
        wanted = environment.python, adapter_address(environment.synthesizer)
        return wanted == (self._environment.python, adapter_address(self._environment.synthesizer))

    def fit(
        self,
        replicates: Sequence[Replicate],
        arguments: JsonObject,
        limits: Limits,
        cancelled: Cancellation,
    ) -> list[FitOutput]:
        """Returns an output for each replicate, or only one if the call did not give them all."""
        started = time.monotonic()
        self._log.truncate(0)
        self._peak_memory = 0
        np.savez(self._scratch / "train.npz", values=[each.train.values for each in replicates])
        request = {
            "adapter": adapter_address(self._environment.synthesizer),
            "together": self._environment.synthesizer.card.together,
            "schema": replicates[0].train.schema,
            "seeds": [each.seed for each in replicates],
            "arguments": arguments,
            "gpu": self._environment.gpus[self.gpu]["model"] if self.gpu else None,
        }
        self._send(request)
        for_all = replace(limits, seconds=limits.seconds * len(replicates))
        fit = self._await_reply(started, for_all, cancelled).changed(
            seconds=round((time.monotonic() - started) / len(replicates), 3),
            peak_memory_mb=max(self._peak_memory, self._memory()) >> 20,
        )
        if fit.status == "ok" and (self._scratch / "forked").exists():
            fit = fit.changed(status="crashed", message="it forked, and returned in both processes")
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_TAIL))
        log = self._log.read(_LOG_TAIL)
        if fit.detail:
            log += f"\n{fit.detail}\n".encode(errors="backslashreplace")
        if fit.status != "ok":
            return [FitOutput(fit, None, log, self._modules)]
        if self._replays is not None:
            return [FitOutput(fit, None, log, self._modules, self._replays)]
        with np.load(self._scratch / "synthetic.npz") as stored:
            return [
                FitOutput(fit.changed(**reported), values, log, self._modules)
                for reported, values in zip(self._reported, stored["values"], strict=True)
            ]

    def try_imports(self, limits: Limits) -> Fit:
        """Loads the adapter, and does not call it."""
        self._send(
            {"adapter": adapter_address(self._environment.synthesizer), "only_imports": True}
        )
        return self._await_reply(time.monotonic(), limits, threading.Event())

    def has_grown(self) -> bool:
        memory = self._memory()
        self._settled_memory = self._settled_memory or memory
        return memory - self._settled_memory > _MAX_GROWTH

    @uninterrupted()
    def stop(self) -> None:
        self._look_for_descendants()
        for process in self._descendants:  # some may have left the process group
            with contextlib.suppress(psutil.Error):
                process.kill()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with self._process, self._log:  # closes the pipes and reaps the process
            pass
        self._folder.remove()

    def _send(self, request: Mapping[str, object]) -> None:
        # The request goes in a file, so that a stuck worker can never block this write.
        (self._scratch / "request.json").write_text(json.dumps(request))
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), b"\n")

    def _await_reply(self, started: float, limits: Limits, cancelled: Cancellation) -> Fit:
        assert self._process.stdout
        while not cancelled.is_set():
            if select.select([self._process.stdout], [], [], _POLL_SECONDS)[0]:
                if line := os.read(self._process.stdout.fileno(), _LINE_BYTES):
                    return self._read_reply(line)
                time.sleep(_POLL_SECONDS)
            # A child that the adapter forked keeps the pipe open, so its end proves nothing.
            if (code := self._process.poll()) is not None:
                return _death(code)
            if broken := self._flood() or self._over(limits, time.monotonic() - started):
                return broken
        raise CancelledError

    def _read_reply(self, line: bytes) -> Fit:
        if line.strip():  # the worker could not write its files
            raise OSError(int(line), os.strerror(int(line)))
        reply = json.loads((self._scratch / "reply.json").read_text())
        self._modules, self._reported = reply.pop("modules"), reply.pop("reported", [])
        self._replays = reply.pop("replays", None)
        return self._flood() or Fit.model_validate(reply)

    def _over(self, limits: Limits, seconds: float) -> Fit | None:
        if seconds > limits.seconds:
            message = "it ran past the time limit; raise --audit-timeout if it needs longer"
            return Fit(status="timeout", message=message, transient=True)
        if time.monotonic() - self._looked > _LOOK_SECONDS:
            self._look_for_descendants()
        self._peak_memory = max(self._peak_memory, self._memory())
        if self._peak_memory >> 20 > limits.memory_mb:
            message = (
                f"it used over {limits.memory_mb:,} MB of memory; raise --audit-memory, or lower "
                "--audit-jobs, if it needs more"
            )
            return Fit(status="crashed", message=message, transient=True)
        return None

    def _flood(self) -> Fit | None:
        if os.fstat(self._log.fileno()).st_size <= _MAX_OUTPUT:
            return None
        message = f"it printed over {_MAX_OUTPUT >> 20} MB; turn its logging down"
        return Fit(status="crashed", message=message)

    def _look_for_descendants(self) -> None:
        self._looked = time.monotonic()
        with contextlib.suppress(psutil.Error):
            self._descendants.update(psutil.Process(self._process.pid).children(recursive=True))

    def _memory(self) -> int:
        """Adds up the bytes in use. A forked child's shared pages count once, with its parent."""
        total = 0
        with contextlib.suppress(psutil.Error):
            total = psutil.Process(self._process.pid).memory_info().rss
        for process in list(self._descendants):
            try:
                total += process.memory_full_info().uss
            except psutil.Error:
                self._descendants.remove(process)
        return total


def _death(code: int) -> Fit:
    """The adapter can choose its exit status or signal, so only `detail` gives the number."""
    if code >= 0:
        message, detail = "its process exited", f"its process exited with status {code}"
    else:
        hint = ", which usually means that memory ran out" if code == -signal.SIGKILL else ""
        message = f"its process died of a signal{hint}"
        detail = f"its process died of signal {-code} ({signal.strsignal(-code)}){hint}"
    # Status 1 is the worker's own failure.
    is_transient = code in {1, *_FROM_OUTSIDE}
    return Fit(status="crashed", message=message, detail=detail, transient=is_transient)
