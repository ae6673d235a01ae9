"""The starter's example, slowed down so that its trace offers replays to other workers.

Each process logs its fits in `folder`. The first is the trace's own. At its first pair of tables it
is slow, and at the second it waits for another worker to end, unless the file `alone` exists.
"""

import os
import time
from multiprocessing import current_process
from pathlib import Path

import example
import numpy as np
import psutil

_ME = str(current_process().pid)


def synthesize(train, schema, *, folder, way, epsilon, **settings):
    logs = Path(folder)
    if not (logs / "first").exists():
        (logs / "first").symlink_to(logs / f"{_ME}.log")
    with (logs / f"{_ME}.log").open("a") as log:
        print(len(train), file=log)
    is_first = (logs / "first").resolve().stem == _ME
    if is_first and not (logs / "alone").exists():
        _hold_back(logs, len(train))
    if way == "dies elsewhere" and not is_first and (len(train), settings["rows"]) == (301, 2003):
        os._exit(3)
    if way == "differs elsewhere":  # a sum that is as private, but not the same in each process
        schema["columns"] = dict(list(schema["columns"].items())[:: 1 if is_first else -1])
    if way == "overspends on one pair" and np.any(train["marker"] > 8):
        train = train.iloc[[*range(len(train)), -1]]
    return example.synthesize(train, schema, epsilon=epsilon, **settings)


def _hold_back(logs, rows):
    pairs = (logs / "first").read_text().split().count("301")
    if rows == 301 and pairs == 1:
        time.sleep(5)
    if rows == 301 and pairs == 2:
        while not _has_another_ended(logs):
            time.sleep(0.05)
        time.sleep(1)  # for its answer to arrive


def _has_another_ended(logs):
    return any(not psutil.pid_exists(int(log.stem)) for log in logs.glob("*.log"))
