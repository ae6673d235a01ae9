"""Lets JAX reuse what it compiled in earlier fits, also in other processes."""

from __future__ import annotations

import os
from pathlib import Path


def reuse_compilations() -> None:
    """Turns on JAX's cache.

    Call it before JAX is imported. A variable that the user has set is left alone.
    """
    if not (cache := os.environ.get("SYNTHGATE_CACHE")):
        return
    folder = Path(cache, "compiled")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Otherwise each fit's noisy counts are compiled in, and no program ever repeats.
    os.environ.setdefault("JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS", "1")
