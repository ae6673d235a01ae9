"""Hooks into OpenDP's Laplace and Gaussian measurements, where they are called from Python."""

from __future__ import annotations

from functools import wraps
from typing import Any

from ..importing import on_import
from . import opendp_chains
from .numpy_noise import released_around
from .tape import Tag, Tape

_TAG = "_synthgate_tag"


def install() -> None:
    on_import("opendp.measurements", _tag_measurements)
    on_import("opendp.measurements", opendp_chains.install)
    on_import("opendp.mod", _hook_calls)


def _tag_measurements(module: Any) -> None:
    def tagging(make: Any, kind: str) -> Any:
        @wraps(make)
        def made(
            input_domain: Any, input_metric: Any, scale: float, *more: Any, **keys: Any
        ) -> Any:
            measurement = make(input_domain, input_metric, scale, *more, **keys)
            vars(measurement)[_TAG] = Tag(kind, float(scale))
            return measurement

        return made

    for kind in ("laplace", "gaussian"):
        if hasattr(module, f"make_{kind}"):
            setattr(module, f"make_{kind}", tagging(getattr(module, f"make_{kind}"), kind))


def _hook_calls(module: Any) -> None:
    def hooked(call: Any) -> Any:
        def hook(measurement: Any, arg: Any) -> Any:
            noisy, tape = call(measurement, arg), Tape.listening()
            tag = vars(measurement).get(_TAG)
            if not (tape and tag):
                return noisy
            if isinstance(noisy, float):
                return released_around(tape, tape.drew(tag), arg, noisy)
            return tape.release(tag, arg, noisy)[0]

        return hook

    for name in ("__call__", "invoke"):
        setattr(module.Measurement, name, hooked(getattr(module.Measurement, name)))
