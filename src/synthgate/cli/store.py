"""`synthgate store`: what the cache holds, and making it smaller."""

from __future__ import annotations

import contextlib
from pathlib import Path

from ..engine.scratch import sweep
from ..engine.store import Store
from ..folders import cache_folder


def show_store(prune_days: float | None) -> None:
    cache = cache_folder()
    if prune_days is not None:
        sweep()
        print(f"Removed {Store(cache).prune(prune_days):,} records.")
    print(cache)
    for folder in sorted(cache.glob("*/")):
        fits = len(list(folder.glob("fits/*/*.json")))
        counted = f", {fits:,} fits" if folder.name.startswith("trials") else ""
        print(f"  {folder.name}: {_size(folder) / 1e6:,.1f} MB{counted}")


def _size(folder: Path) -> int:
    size = 0
    for path in folder.rglob("*"):
        with contextlib.suppress(OSError):
            if not path.is_dir():
                size += path.lstat().st_size
    return size
