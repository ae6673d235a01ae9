"""The trial store: records that are named by the hash of what determines them."""

from __future__ import annotations

import contextlib
import hashlib
import io
import json
import os
import tempfile
import time
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from ..errors import InputError
from ..files import replace_file
from ..model.records import JsonObject

FORMAT = 1
_DAY = 86_400
Kind = Literal["fits", "scores"]


def key_of(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Store:
    def __init__(self, cache: Path) -> None:
        self._root = cache / f"trials-v{FORMAT}"
        try:
            # Synthetic rows and adapters' logs may hold real rows.
            self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self._root.stat().st_mode & 0o077:  # a restored CI cache may have lost it
                self._root.chmod(0o700)
            tempfile.TemporaryFile(dir=self._root).close()
        except OSError as error:
            raise InputError(
                f"The trial store {self._root} cannot be written: {error.strerror}. "
                "Set SYNTHGATE_CACHE to a folder that you can write to."
            ) from None

    def read(self, kind: Kind, key: str) -> JsonObject | None:
        """Returns a record, or None if it is absent or damaged."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            path = self._path(kind, key, ".json")
            stored = json.loads(path.read_bytes())
            if stored["checksum"] == key_of([key, stored["record"]]):
                with contextlib.suppress(OSError):
                    os.utime(path)  # pruning goes by last use
                return dict(stored["record"])
        return None

    def write(self, kind: Kind, key: str, record: JsonObject) -> None:
        stored = {"format": FORMAT, "record": record, "checksum": key_of([key, record])}
        self._publish(self._path(kind, key, ".json"), json.dumps(stored).encode())

    def read_table(self, key: str) -> NDArray[np.float64] | None:
        try:
            with open(self._path("fits", key, ".npz"), "rb") as file, np.load(file) as stored:
                return np.asarray(stored["values"], dtype=np.float64)
        except Exception:  # a damaged archive fails in zipfile, zlib or numpy, each in its own way
            return None

    def write_table(self, key: str, values: NDArray[np.float64]) -> None:
        archive = io.BytesIO()
        # As np.savez_compressed writes it, but at the fastest level.
        with (
            zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as npz,
            npz.open("values.npy", "w", force_zip64=True) as member,
        ):
            np.save(member, np.asfortranarray(values))
        self._publish(self._path("fits", key, ".npz"), archive.getvalue())

    def write_log(self, key: str, log: bytes) -> None:
        self._publish(self.log_path(key), log)

    def log_path(self, key: str) -> Path:
        return self._path("fits", key, ".log")

    def lock(self, key: str) -> FileLock:
        """Returns the lock to hold during a fit, so that runs which share the store do it once."""
        path = self._path("fits", key, ".lock")
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileLock(path)

    def prune(self, days: float) -> int:
        """Removes the records that no run has used for that long, and returns their number."""
        cutoff, removed = time.time() - days * _DAY, 0
        by_key = defaultdict(list)
        for path in self._root.glob("*/*/*"):
            by_key[path.parent / path.stem].append(path)
        for paths in by_key.values():
            with contextlib.suppress(FileNotFoundError):  # another run may be at work
                if max(path.stat().st_mtime for path in paths) < cutoff:
                    if any(path.suffix == ".json" for path in paths):
                        removed += 1
                    for path in paths:
                        path.unlink()
        return removed

    def _path(self, kind: Kind, key: str, suffix: str) -> Path:
        return self._root / f"{kind}/{key[:2]}/{key}{suffix}"

    @staticmethod
    def _publish(path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
