"""A real scheduler and real worker processes on loopback, which share no folder with the test."""

import json
import os
import signal
import sys
import time

from distributed import Client

import warm


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Cluster:
    def __init__(self, folder, protocol="tcp"):
        self.folder, self.protocol = folder, protocol
        self.processes = {}
        file = folder / "scheduler.json"
        options = ["--port=0", f"--scheduler-file={file}", "--dashboard-address=127.0.0.1:0"]
        self._start("scheduler", "scheduler", *options)
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def add_workers(self, *names, options=(), **variables):
        for name in names:
            own = [f"--name={name}", "--nthreads=1", "--no-nanny", *options]
            self._start(name, "worker", self.address, *own, **variables)
        wait_until(lambda: set(names) <= self.workers())

    def workers(self):
        listed = self.client.sync(self.client.scheduler.identity, n_workers=-1)["workers"].values()
        return {worker["name"] for worker in listed if worker["status"] == "running"}

    def kill(self, name, how=signal.SIGKILL):
        self.processes[name].send_signal(how)
        self.processes[name].wait()

    def log(self, name):
        return (self.folder / name / "log").read_text()

    def close(self):
        self.client.close()
        for name in self.processes:
            self.kill(name)

    def _start(self, name, *arguments, **variables):
        home = self.folder / name
        (home / "tmp").mkdir(parents=True)
        variables |= {"SYNTHGATE_CACHE": str(home / "cache"), "TMPDIR": str(home / "tmp")}
        loopback = ["--host=127.0.0.1", f"--protocol={self.protocol}", "--no-dashboard"]
        if arguments[0] == "worker":
            loopback.append("--dashboard-address=127.0.0.1:0")
        with (home / "log").open("w") as log:
            self.processes[name] = warm.Popen(
                [sys.executable, "-m", "dask", *arguments, *loopback],
                cwd=home,
                env=os.environ | variables,
                stdout=log,
                stderr=log,
            )
