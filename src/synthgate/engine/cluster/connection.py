"""One run's use of a Dask scheduler. No call waits for ever on a cluster that cannot answer."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import threading
import time
import uuid
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import CancelledError
from functools import cached_property
from typing import Any

import dask.config
from dask.utils import parse_timedelta
from distributed import (
    Client,
    Future,
    KilledWorker,
    Scheduler,
    SchedulerPlugin,
    Security,
    WorkerPlugin,
)
from distributed.comm.core import connect

from ...errors import InputError
from ...model.table import Table
from ..workers import Cancellation
from .node import GPU, Node, Shipment, carry_out, exchange
from .parcels import Answer, Order, Recipe

_POLL_SECONDS = 0.1
_ROSTER_SECONDS = 1
_REGISTER_ATTEMPTS = 3


class _Sweeper(SchedulerPlugin):
    """Takes a run's rows and processes off the cluster when its client leaves or is killed."""

    def __init__(self, client: str, run: str) -> None:
        self._client, self._run = client, run

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        async def sweep() -> None:
            scheduler.remove_plugin(self._run)
            for name in [name for name in scheduler.worker_plugins if name.startswith(self._run)]:
                with contextlib.suppress(OSError):  # a worker is gone, and its copy with it
                    await scheduler.unregister_worker_plugin(None, name)

        if client == self._client:
            scheduler.loop.add_callback(sweep)


class Connection:
    """Connects on first use."""

    def __init__(self, address: str, seconds: float, memory_mb: int | None) -> None:
        self.address = address
        self._node = Node(seconds, memory_mb)
        self._run = f"synthgate-{uuid.uuid4().hex}"
        self._patience = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        self._shipped: dict[object, str] = {}
        self._shipping = threading.Lock()
        self._roster: dict[str, Any] = {}
        self._roster_read = -float("inf")
        self._reading = threading.Lock()
        self._closing = contextlib.ExitStack()

    @property
    def is_open(self) -> bool:
        return "_client" in vars(self)

    def workers(self, *, with_gpu: bool = False) -> dict[str, int]:
        """Returns each running worker's number of threads, by its address."""
        client = self._client
        with self._reading, self._talking():
            if time.monotonic() - self._roster_read > _ROSTER_SECONDS:
                # Not scheduler_info(): it hides a lost scheduler, and may list no workers.
                scheduler: Any = client.scheduler
                self._roster = client.sync(scheduler.identity, n_workers=-1)["workers"]
                self._roster_read = time.monotonic()
        least_gpus = 1 if with_gpu else 0
        return {
            address: worker["nthreads"]
            for address, worker in self._roster.items()
            if worker["status"] == "running" and worker["resources"].get(GPU, 0) >= least_gpus
        }

    def await_worker(self, cancelled: Cancellation, *, with_gpu: bool = False) -> None:
        """Waits a while for a suitable worker, since a batch system may be about to start one."""
        started = time.monotonic()
        while not self.workers(with_gpu=with_gpu):
            if cancelled.is_set():
                raise CancelledError
            if time.monotonic() - started > self._patience:
                kind, flag = (" with a GPU", f" --resources {GPU}=1") if with_gpu else ("", "")
                raise InputError(
                    f"The scheduler has had no worker{kind} for {self._patience:g} s. Start one "
                    f"with `dask worker {self.address}{flag}`, and run again."
                )
            time.sleep(_POLL_SECONDS)

    def ship(self, key: object, content: Table | Recipe) -> str:
        """Sends it to every worker, unless it has been sent. Returns its name there."""
        with self._shipping:
            if key not in self._shipped:
                name = f"{self._run}-{len(self._shipped)}"
                self._register(self._client, Shipment(content), name)
                self._shipped[key] = name
            return self._shipped[key]

    def submit(
        self, method: str, *arguments: object, name: str = "", **placement: Any
    ) -> Future[Answer]:
        order = Order(self._run, method, arguments)
        key = f"synthgate-{method}-{name or uuid.uuid4().hex}"
        with self._talking():
            future: Future[Answer] = self._client.submit(carry_out, order, key=key, **placement)
        return future

    def answer(
        self, future: Future[Answer], cancelled: Cancellation, *, with_gpu: bool = False
    ) -> Any:
        """Waits for a task's answer. Dask itself runs the task again if its worker is lost."""
        done = threading.Event()
        try:
            future.add_done_callback(lambda _: done.set())
            while not done.wait(_POLL_SECONDS):
                if cancelled.is_set():
                    raise CancelledError
                self.await_worker(cancelled, with_gpu=with_gpu)
            with self._talking():
                answer = future.result()
        finally:
            future.release()  # if it is still running, this cancels it
        if answer.problem:
            raise InputError(answer.problem)
        return answer.value

    def exchange(
        self, mailbox: str, answers: Mapping[str, str], known: Collection[str]
    ) -> dict[str, str]:
        """Reaches the node that runs the fit of this name. The fit itself reports any failure."""
        client, order = self._client, Order(self._run, "exchange", (mailbox, answers, known))
        with contextlib.suppress(InputError), self._talking():
            for address, keys in client.processing().items():
                if f"synthgate-fit-{mailbox}" in keys:
                    return dict(client.run(exchange, order, workers=[address])[address])
        return {}

    def close(self) -> None:
        self._closing.close()

    @cached_property
    def _client(self) -> Client:
        # Synthetic tables travel as arguments, and are meant to.
        settings = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        self._closing.enter_context(dask.config.set(settings))
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # we say it ourselves
        try:
            asyncio.run(_knock(self.address))
            client = Client(self.address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"--audit-scheduler: cannot connect to {self.address} ({_headline(error)}). Use "
                "the address that `dask scheduler` prints; tls:// also needs Dask's certificates."
            ) from None
        self._closing.callback(client.close)
        self._register(client, _Sweeper(client.id, self._run), self._run)
        self._register(client, self._node, self._run)
        return client

    def _register(self, client: Client, plugin: SchedulerPlugin | WorkerPlugin, name: str) -> None:
        with self._talking():
            for _ in range(_REGISTER_ATTEMPTS - 1):
                with contextlib.suppress(OSError):  # a worker may be lost just as it is told
                    client.register_plugin(plugin, name=name)
                    return
            client.register_plugin(plugin, name=name)

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        """Turns the cluster's exceptions into messages for the user.

        A foreign exception's text may quote rows, so only an import's is shown.
        """
        try:
            yield
        except KilledWorker:
            raise InputError(
                "One task took down several workers in turn, which usually means that memory ran "
                "out. Start the workers with fewer threads, and run again."
            ) from None
        except ImportError as error:
            raise InputError(
                f"The cluster cannot load synthgate ({_headline(error)}). Start the scheduler and "
                "every worker from an environment with the same synthgate as this one."
            ) from None
        except Exception as error:
            raise InputError(
                f"The cluster at {self.address} failed ({type(error).__name__}). Check that the "
                "scheduler is running, see its log, and run again; finished trials are reused."
            ) from None


async def _knock(address: str) -> None:
    """A Client that fails to connect hangs on, and prints a traceback when Python exits."""
    comm = await connect(address, **Security().get_connection_args("client"))
    await comm.close()


def _headline(error: Exception) -> str:
    return str(error).partition("\n")[0]
