"""Every command, on a small table, on ten times its rows and on ten times its columns.

    python benchmarks/commands.py [--command NAME]... [--size NAME]...

Each command runs on a terminal of its own, with one job and `bayes-tree`.
"""

import argparse
import contextlib
import os
import pty
import select
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import psutil
from clinic import write_clinic

SIZES = {"small": (20_000, 15), "long": (200_000, 15), "wide": (20_000, 150)}
SAMPLE_EVERY_SECONDS = 0.25
SHOWN_BYTES = 4000  # of a command that fails
# With five replicates, and limits that every size passes, all sizes take the same number of fits.
SETTINGS = """
[tool.synthgate]
profile = "quick"
max_replicates = 5

[tool.synthgate.policy]
epsilon = 4
delta = 1e-7

[tool.synthgate.policy.thresholds]
useful_for_prediction = { min_signal = 0.05 }

[tool.synthgate.policy.thresholds.columns_preserved]
max_distance = 0.9
max_rest_distance = 0.9
max_category_error = 2
max_mean_error = 4
max_tail_error = 4
max_impossible_values = 0.9

[tool.synthgate.policy.thresholds.relationships_preserved]
min_kept = 0.01
max_invented = 0.9
max_rate_error = 2
max_group_mean_error = 4
max_impossible_rows = 0.99
"""
PAIR = "--audit-synthesizer=chosen --audit-dataset=clinic --audit-jobs=1"
GATE = f"-m pytest audits/test_upgrade.py {PAIR} --audit-report=gate --audit-baseline=baseline.json"
NOTEBOOK = """
import tomllib, pandas as pd, synthgate
real = pd.read_csv("fixtures/clinic.csv")
card = tomllib.loads(open("fixtures/clinic.toml").read())
del card["path"]
"""
AUDIT = 'with synthgate.Audit("chosen", real, jobs=1, **card) as audit: print(audit.{})'


@dataclass(frozen=True)
class Command:
    arguments: str  # Python's
    needs: str = ""  # the command whose files it uses
    has_its_fits: bool = True  # that command's stored ones. Others start with none


def _in_python(line: str, needs: str = "") -> Command:
    return Command(f"-c {shlex.quote(NOTEBOOK + line)}", needs)


COMMANDS = {
    "advise": Command(
        "-m synthgate advise fixtures/clinic.csv --target=outcome --write-card=draft.toml"
    ),
    "assess": Command(
        "-m synthgate assess vendor.csv --dataset=clinic --holdout=unseen.csv --report=scored"
    ),
    "adoption": Command(f"-m pytest audits/ -m adoption {PAIR}"),
    "report": Command("-m synthgate report reports", "adoption"),
    "verify": Command("-m synthgate verify reports", "adoption"),
    "release": Command(
        "-m synthgate release reports --synthesizer=chosen --dataset=clinic --out=out.csv --again",
        "adoption",
    ),
    "baseline": Command(f"{GATE} --audit-accept-baseline"),
    "gate": Command(GATE, "baseline", has_its_fits=False),  # as after an upgrade
    "python-advise": _in_python('print(synthgate.advise(real, target="outcome"))'),
    "python-assess": _in_python(
        'print(synthgate.assess(pd.read_csv("vendor.csv"), real, '
        'holdout=pd.read_csv("unseen.csv"), **card))'
    ),
    "python-adoption": _in_python(AUDIT.format("decide()")),
    "python-release": _in_python(
        AUDIT.format('release("frame.csv", again=True, report="notebook")'), "python-adoption"
    ),
}


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float  # of the command and all that it started
    megabytes: int  # the peak of their summed resident memory
    silence_s: float  # the longest time with no output


def measure() -> dict[str, float]:
    return {
        f"{name}_{size}_{figure}": value
        for size in SIZES
        for name, cost in costs(size, COMMANDS)
        for figure, value in cost._asdict().items()
    }


def costs(size: str, names: Iterable[str]) -> Iterator[tuple[str, Cost]]:
    """Also runs what these commands need."""
    wanted = {each for name in names for each in (name, COMMANDS[name].needs)}
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "workspace")
        write_workspace(root, size)
        for name in filter(wanted.__contains__, COMMANDS):
            command = COMMANDS[name]
            store = command.needs if command.needs and command.has_its_fits else name
            yield name, _run(command.arguments, root, Path(folder, store))


def write_workspace(root: Path, size: str) -> None:
    init = [sys.executable, "-m", "synthgate", "init", str(root)]
    subprocess.run(init, check=True, capture_output=True)
    (root / "pyproject.toml").write_text(SETTINGS)
    (root / "synthesizers" / "chosen.toml").write_text('adapter = "bayes-tree"')
    write_clinic(root, *SIZES[size])


def _run(arguments: str, root: Path, cache: Path) -> Cost:
    screen, terminal = pty.openpty()
    process = psutil.Popen(
        [sys.executable, *shlex.split(arguments)],
        cwd=root,
        env=os.environ | {"SYNTHGATE_CACHE": str(cache), "TERM": "xterm"},
        stdin=subprocess.DEVNULL,
        stdout=terminal,
        stderr=terminal,
    )
    os.close(terminal)
    usage, output, printed_at = _Usage(process), b"", [perf_counter()]
    with contextlib.suppress(OSError):  # Linux's answer once the last process has left
        while True:
            usage.sample()
            if select.select([screen], [], [], SAMPLE_EVERY_SECONDS)[0]:
                if not (chunk := os.read(screen, 1 << 16)):
                    break
                output += chunk
                printed_at.append(perf_counter())
    usage.sample(at_once=True)
    printed_at.append(perf_counter())
    os.close(screen)
    if process.wait():
        sys.exit(f"{output[-SHOWN_BYTES:].decode(errors='replace')}\npython {arguments} failed.")
    silence = max(later - earlier for earlier, later in pairwise(printed_at))
    seconds = printed_at[-1] - printed_at[0], sum(usage.cpu_seconds.values())
    return Cost(*(round(each, 1) for each in seconds), usage.peak_bytes >> 20, round(silence, 1))


class _Usage:
    """Samples a tree of processes. `getrusage` would miss the workers, which nobody waits for."""

    def __init__(self, root: psutil.Process) -> None:
        self._root, self._sampled_at = root, 0.0
        self.cpu_seconds: dict[psutil.Process, float] = {}
        self.peak_bytes = 0

    def sample(self, *, at_once: bool = False) -> None:
        if not at_once and perf_counter() - self._sampled_at < SAMPLE_EVERY_SECONDS:
            return
        self._sampled_at, resident = perf_counter(), 0
        for process in [self._root, *self._root.children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                self.cpu_seconds[process] = sum(process.cpu_times()[:2])
                resident += process.memory_info().rss
        self.peak_bytes = max(self.peak_bytes, resident)


def main() -> None:
    parser = argparse.ArgumentParser(description="Times each command. The default is all.")
    parser.add_argument("--command", choices=COMMANDS, action="append")
    parser.add_argument("--size", choices=SIZES, action="append")
    options = parser.parse_args()
    row = "{:<16}{:<6}{:>10}{:>10}{:>10}{:>10}".format
    print(row("command", "size", *Cost._fields))
    for size in options.size or SIZES:
        for name, cost in costs(size, options.command or COMMANDS):
            print(row(name, size, *cost), flush=True)


if __name__ == "__main__":
    main()
