"""Builds a virtual environment for a card whose requirements this interpreter does not meet."""

from __future__ import annotations

import contextlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterable, Sequence
from importlib import metadata
from pathlib import Path

from filelock import FileLock

from ..cards.models import package_of
from ..cards.owner import KEY_VARIABLE
from ..errors import InputError
from .store import key_of

# PyTorch and its CUDA libraries: gigabytes that every environment can share.
_HEAVY = re.compile(r"torch|triton|nvidia-.*|cuda-.*")
_NEWS = ("Collecting", "Building wheels", "Installing collected")
_LOG_LINES = 8


def variables_without_secrets() -> dict[str, str]:
    """Returns the environment variables that may go to other people's code."""
    return {name: value for name, value in os.environ.items() if name != KEY_VARIABLE}


def built_python(
    requires: Sequence[str],
    cache: Path,
    say: Callable[[str], None],
    pins: Sequence[str] = (),
    note: str = "",
) -> Path:
    """Returns the interpreter of an environment that has `requires`, and builds it on first use."""
    heavy = {
        _name(each): each for each in metadata.distributions() if _HEAVY.fullmatch(_name(each))
    }
    identity = {
        "requires": sorted(requires),
        "python": [sys.version, sys.base_prefix],
        "shared": {name: each.version for name, each in heavy.items()},
    }
    folder = cache / "environments" / key_of(identity)[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not _is_whole(folder):
            # Whatever lies here was left by a build that was killed.
            for leftover in (folder, *folder.parent.glob(f"{folder.name}.draft-*")):
                shutil.rmtree(leftover, ignore_errors=True)
            draft = Path(tempfile.mkdtemp(prefix=f"{folder.name}.draft-", dir=folder.parent))
            try:
                say(f"Building an environment for {', '.join(requires)}, once, in {folder}")
                if note:
                    say(f"  It takes {note}.")
                _build(draft, requires, pins, heavy.values(), folder.with_suffix(".log"), say)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder / "bin" / "python"


def _is_whole(folder: Path) -> bool:
    """Tells whether a built environment still has its interpreter and packages.

    Symbolic links break when the environment that they point to is deleted.
    """
    records = folder.glob("lib/*/site-packages/*.dist-info")
    return (folder / "bin" / "python").exists() and all((r / "METADATA").exists() for r in records)


def _build(
    draft: Path,
    requires: Sequence[str],
    pins: Sequence[str],
    heavy: Iterable[metadata.Distribution],
    log: Path,
    say: Callable[[str], None],
) -> None:
    log.write_text("")
    _run([sys.executable, "-m", "venv", str(draft)], log, say)
    with contextlib.suppress(FileNotFoundError):  # pip finds the user's other settings by itself
        shutil.copy(Path(sys.prefix, "pip.conf"), draft)
    site = Path(sysconfig.get_path("purelib", "venv", vars={"base": str(draft)}))
    shared = []
    for distribution in heavy:
        if _share(distribution, site):
            shared.append(_name(distribution))
    pip = [str(draft / "bin" / "python"), "-m", "pip"]
    (draft / "pins.txt").write_text("\n".join(pins))
    options = ["--no-input", "--progress-bar=off", f"--constraint={draft / 'pins.txt'}"]
    # Most of an install is compiling modules that no fit imports. Python compiles the others.
    _run([*pip, "install", "--no-compile", *options, *requires], log, say)
    if shared and not _needs_heavy(requires, site):
        _run([*pip, "uninstall", "--yes", *shared], log, say)


def _share(distribution: metadata.Distribution, site: Path) -> bool:
    """Links its files into `site`, and tells whether it has any.

    pip then takes it as installed, or replaces only the links.
    """
    files = [file for file in distribution.files or [] if ".." not in file.parts]
    for file in files:
        source, link = Path(str(file.locate())), site / file
        if source.is_file() and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            try:
                os.link(source, link)
            except OSError:  # another file system
                link.symlink_to(source)
    return bool(files)


def _needs_heavy(requires: Sequence[str], site: Path) -> bool:
    """Tells whether anything needs PyTorch or CUDA, even if only through an extra."""
    wanted = list(requires)
    for distribution in metadata.distributions(path=[str(site)]):
        if not _HEAVY.fullmatch(_name(distribution)):
            wanted += distribution.requires or []
    return any(_HEAVY.fullmatch(package_of(requirement)) for requirement in wanted)


def _name(distribution: metadata.Distribution) -> str:
    return package_of(str(distribution.name))


def _run(command: list[str], log: Path, say: Callable[[str], None]) -> None:
    variables = variables_without_secrets()
    # With PYTHONPATH, pip would take packages for installed that the worker cannot see.
    variables.pop("PYTHONPATH", None)
    with (
        log.open("a") as record,
        subprocess.Popen(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        ) as process,
    ):
        assert process.stdout
        try:
            record.write(f"$ {shlex.join(command)}\n")
            for line in process.stdout:
                record.write(line)
                if line.strip().startswith(_NEWS):
                    say("  " + line.strip().partition(" (from")[0][:100])
        except BaseException:
            process.kill()
            raise
    if process.returncode:
        ending = "\n".join(f"  {line[:300]}" for line in log.read_text().splitlines()[-_LOG_LINES:])
        raise InputError(
            f"its environment could not be built, and nothing was kept. {log} ends:\n{ending}\n"
            "Check the card's requires and your pip settings. With no network, name an "
            'environment that exists: python = "path/to/bin/python".'
        )
