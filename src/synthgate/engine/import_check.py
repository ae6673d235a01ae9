"""Finds an adapter that cannot be imported, once and before its first fit.

The text of an exception in a fit is withheld, since it may quote rows. The worker here is never
given a table, a schema or a parameter, so its import error can be shown in full.
"""

from __future__ import annotations

import contextlib
import textwrap

from ..errors import InputError
from ..folders import cache_folder
from ..printing import printable
from .environments import Environment, adapter_address, worker_digest
from .store import key_of
from .workers import Limits, Worker

_MAX_SECONDS = 120
_MAX_MEMORY_MB = 8192


def require_importable(environment: Environment, seconds: float) -> None:
    """Raises InputError for an import error. Any other fault is left for the fits to report."""
    synthesizer, cache = environment.synthesizer, cache_folder()
    code = environment.source_digest, worker_digest(), environment.installed.versions
    # Importing PyTorch takes seconds, which a run from the trial store should not pay again.
    passed = (
        cache / "imports" / key_of([adapter_address(synthesizer), environment.python_version, code])
    )
    with contextlib.suppress(OSError):  # on a full disk, the first fit will say so
        if passed.exists():
            return
        worker = Worker(environment, None, cache)
        try:
            loaded = worker.try_imports(Limits(min(seconds, _MAX_SECONDS), _MAX_MEMORY_MB))
        finally:
            worker.stop()
        if loaded.status == "ok":
            passed.parent.mkdir(parents=True, exist_ok=True)
            passed.touch()
        elif loaded.traceback:
            shown = "\n".join(map(printable, loaded.traceback.splitlines()))
            raise InputError(
                f"Synthesizer {synthesizer.name!r} cannot be imported.\n\n"
                f"{textwrap.indent(shown, '  ')}\n\n"
                "An adapter imports from its own folder, from installed packages and from the "
                "workspace's root. To have a package installed, list it under requires in the card."
            )
