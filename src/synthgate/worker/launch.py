"""`python launch.py serve|probe`: starts a worker in an interpreter that lacks synthgate."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType


def _register_package(name: str, folder: Path) -> None:
    spec = importlib.util.spec_from_file_location(name, folder / "__init__.py")
    assert spec is not None
    assert spec.loader is not None
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


if __name__ == "__main__":
    here = Path(__file__).resolve().parent
    # Our modules must not shadow the adapter's own.
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    # The parent of the worker and the tracer. Its own `__init__.py` would import all of synthgate.
    sys.modules["_synthgate"] = ModuleType("_synthgate")
    sys.modules["_synthgate"].__path__ = [str(here.parent)]
    _register_package("_synthgate_adapters", here.parent / "adapters")
    importlib.import_module("_synthgate.worker.importing").note_missing_modules()
    importlib.import_module(f"_synthgate.worker.{sys.argv[1]}").main()
