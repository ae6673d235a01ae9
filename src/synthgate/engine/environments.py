"""The interpreter, packages, source files and device that a synthesizer's fits will use."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TypedDict

from packaging.requirements import Requirement

from ..cards.models import SynthesizerCard, package_of
from ..cards.workspace import Synthesizer
from ..errors import InputError
from ..folders import cache_folder
from ..worker.cuda import Gpu
from .building import built_python, variables_without_secrets
from .packages import Installed, Package

LAUNCHER = Path(__file__).parent.parent / "worker" / "launch.py"
_WORKER_NEEDS = ("numpy", "pandas")
_PROBE_SECONDS = 120
_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
    "PYTHON_CPU_COUNT",
)


@dataclass(frozen=True, eq=False)
class Environment:
    synthesizer: Synthesizer
    python: Path
    python_version: str
    installed: Installed
    packages: dict[str, str]  # those that the card and the adapter's source need, with versions
    sources: tuple[Path, ...]
    source_digest: str
    device: str
    gpus: dict[str, Gpu]  # those that it may use, by their selectors

    @cached_property
    def on_cpu(self) -> Environment:
        """The same environment with no GPU: its fits take no lease, and see none."""
        return self if self.device == "cpu" else replace(self, device="cpu", gpus={})

    def source_changed(self) -> bool:
        try:
            return _digest(self.sources) != self.source_digest
        except OSError:
            return True

    def other_files(self, imported: Iterable[str]) -> dict[str, str]:
        """Hashes the imported files that reading the source did not find, as after a sys.path edit.

        Their names start from the card's folder, so that each checkout compares its own.
        """
        others = {Path(file).resolve() for file in imported} - self._resolved_sources
        names = (_relative(path, self.synthesizer.folder) for path in sorted(others))
        return {name: self.hash_of(name) for name in names}

    @cached_property
    def hash_of(self) -> Callable[[str], str]:
        """Reads each of `other_files` once in a run, as its workers do. A missing one gives ""."""

        def read(name: str) -> str:
            try:
                return hashlib.sha256((self.synthesizer.folder / name).read_bytes()).hexdigest()
            except OSError:
                return ""

        return cache(read)

    @cached_property
    def _resolved_sources(self) -> set[Path]:
        return {path.resolve() for path in self.sources}

    @cached_property
    def file_hashes(self) -> dict[str, str]:
        """Names each source within the workspace, or else by its folder, and never by a machine."""
        root = (self.synthesizer.root or self.synthesizer.folder).resolve()
        contents: dict[str, bytes] = defaultdict(bytes)
        for path in sorted(self._resolved_sources):
            name = path.relative_to(root if path.is_relative_to(root) else path.parent.parent)
            with contextlib.suppress(OSError):  # `source_changed` will tell
                contents[name.as_posix()] += path.read_bytes()
        return {name: hashlib.sha256(text).hexdigest()[:16] for name, text in contents.items()}

    @cached_property
    def literals(self) -> set[str]:
        """Collects the strings and keywords that are written out in the adapter's source."""
        found: set[object] = set()
        for path in self.sources:
            with contextlib.suppress(OSError, SyntaxError, ValueError):  # as for a compiled file
                for node in ast.walk(ast.parse(path.read_bytes())):
                    if isinstance(node, ast.Constant):
                        found.add(node.value)
                    else:
                        found.add(getattr(node, "arg", ""))
        return {each for each in found if isinstance(each, str)}


class _Probed(TypedDict):
    python: str
    packages: dict[str, Package]
    sources: list[str]
    imported: list[str]  # the top-level modules that those sources name
    gpus: dict[str, Gpu]
    gpu_problem: str


def adapter_address(synthesizer: Synthesizer) -> dict[str, str | None]:
    source = synthesizer.source
    return {
        "file": str(source) if isinstance(source, Path) else None,
        "module": source if isinstance(source, str) else None,
        "function": synthesizer.function,
        "folder": str(synthesizer.folder),
        "root": str(synthesizer.root) if synthesizer.root else None,
    }


@cache
def worker_digest() -> str:
    """Hashes the code of ours that runs around every adapter."""
    package = LAUNCHER.parent.parent
    files = (file for name in ("worker", "tracer") for file in (package / name).rglob("*.py"))
    return _digest((*files, package / "adapters" / "entropy.py"))


def worker_variables(python: Path) -> dict[str, str]:
    """Returns a worker's environment variables.

    It gets one thread, since the runner already has a fit on every core.
    """
    inherited = variables_without_secrets()
    variables = {name: value for name, value in inherited.items() if "PYTEST" not in name}
    # Dask sets this. It makes glibc hand back each large block, which slows training by a quarter.
    variables.pop("MALLOC_TRIM_THRESHOLD_", None)
    if python != Path(sys.executable):  # a built environment comes uncompiled
        variables.pop("PYTHONDONTWRITEBYTECODE", None)
    search_path = variables.pop("PYTHONPATH", "")
    if search_path and python == Path(sys.executable):
        variables["PYTHONPATH"] = os.pathsep.join(
            map(os.path.abspath, search_path.split(os.pathsep))
        )
    return variables | dict.fromkeys(_THREAD_LIMITS, "1") | {"PYTHONHASHSEED": "0"}


class Resolver:
    """Finds each card's environment, for one run. Cards that share an adapter are probed once."""

    def __init__(self) -> None:
        self._probe = cache(_probe)

    def resolve(
        self,
        synthesizer: Synthesizer,
        device: str,
        say: Callable[[str], None],
        pins: Sequence[str] = (),
    ) -> Environment:
        """Finds or builds the interpreter for a card, and chooses its device.

        `device` is "auto", "cpu" or "cuda". Cards that declare no GPU support get the CPU.

        An environment that has to be built gets the versions in `pins`.
        """
        look_for_gpu = synthesizer.card.gpu and device != "cpu"
        question = json.dumps(adapter_address(synthesizer) | {"look_for_gpu": look_for_gpu})
        try:
            python, found = self._find_interpreter(synthesizer.card, question, say, pins)
        except (InputError, OSError) as error:
            raise InputError(f"Synthesizer {synthesizer.name!r}: {error}") from None
        if problem := found["gpu_problem"]:
            unusable = (
                f"Synthesizer {synthesizer.name!r} cannot use the GPU. PyTorch says: {problem}"
            )
            if device == "cuda":
                raise InputError(f"{unusable} Mend that, or use --audit-device cpu.")
            say(f"{unusable} It runs on the CPU.")
        if device == "cuda" and synthesizer.card.gpu and not found["gpus"]:
            raise InputError(
                f"--audit-device cuda: synthesizer {synthesizer.name!r} finds no CUDA GPU. Check "
                "the driver and that PyTorch is a CUDA build, or use --audit-device auto."
            )
        sources = tuple(map(Path, found["sources"]))
        installed = Installed(found["packages"])
        if python in (synthesizer.card.python, Path(sys.executable)):
            imported = installed.providing(found["imported"])
            packages = installed.needed_by([*_WORKER_NEEDS, *synthesizer.card.requires, *imported])
        else:  # it was built for this card's requirements, extras included
            packages = installed.versions
        return Environment(
            synthesizer,
            python,
            found["python"],
            installed,
            packages,
            sources,
            _digest(sources),
            device="cuda" if found["gpus"] else "cpu",
            gpus=found["gpus"],
        )

    def _find_interpreter(
        self, card: SynthesizerCard, question: str, say: Callable[[str], None], pins: Sequence[str]
    ) -> tuple[Path, _Probed]:
        requires = [*_WORKER_NEEDS, *card.requires]
        python = card.python or Path(sys.executable)
        found = self._probe(python, question)
        unmet = _unmet(requires, found["packages"])
        if card.python and unmet:
            install = shlex.join([str(python), "-m", "pip", "install", *unmet])
            raise InputError(
                f"the card's python lacks {', '.join(unmet)}. Run `{install}`, or remove python "
                "from the card to have an environment built."
            )
        # A version number cannot show that an address or an extra is satisfied.
        unverifiable = any(each.url or each.extras for each in map(Requirement, requires))
        if not card.python and (unmet or unverifiable):
            python = built_python(requires, cache_folder(), say, pins, card.environment_note)
            found = self._probe(python, question)
        return python, found


def _probe(python: Path, question: str) -> _Probed:
    try:
        probe = subprocess.run(
            [python, LAUNCHER, "probe"],
            input=question,
            env=worker_variables(python),
            capture_output=True,
            text=True,
            timeout=_PROBE_SECONDS,
            check=True,
        )
        found: _Probed = json.loads(probe.stdout.strip().rpartition("\n")[2])
    except (OSError, subprocess.SubprocessError, ValueError) as error:
        cause = str(getattr(error, "stderr", None) or error).strip().rpartition("\n")[2]
        raise InputError(
            f"{python} does not run ({cause}). "
            "The card's python must name a Python 3.9 or newer executable."
        ) from None
    return found


def _unmet(requirements: list[str], packages: dict[str, Package]) -> list[str]:
    unmet = []
    for text in requirements:
        requirement = Requirement(text)
        if requirement.marker and not requirement.marker.evaluate():
            continue
        package = packages.get(package_of(text))
        version = package["version"].partition(" ")[0] if package else ""  # without its build mark
        if not version or not requirement.specifier.contains(version, prereleases=True):
            unmet.append(text)
    return unmet


def _relative(path: Path, folder: Path) -> str:
    try:
        return os.path.relpath(path, folder.resolve())
    except ValueError:  # on another drive
        return str(path)


def _digest(sources: tuple[Path, ...]) -> str:
    """Hashes files by name and content, so that a moved workspace keeps its trials."""
    files = sorted((path.name, hashlib.sha256(path.read_bytes()).hexdigest()) for path in sources)
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()
