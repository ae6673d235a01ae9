"""Hooks into the measurements that OpenDP chains together, and would call only from Rust.

Each is put inside a measurement of the same privacy map, whose function is Python's.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from typing import Any

import numpy as np

from .tape import Parted, Tag, Tape


def install(module: Any) -> None:
    wrappers: dict[str, Any] = {
        "make_noise": _noise,
        "make_noisy_max": _noisy_max,
        "make_private_lazyframe": _counts,
    }
    for name, wrapper in wrappers.items():
        if hasattr(module, name):
            make = getattr(module, name)
            setattr(module, name, wraps(make)(partial(wrapper, make)))


def _noise(
    make: Any, input_domain: Any, input_metric: Any, output_measure: Any, scale: float, **more: Any
) -> Any:
    inner = make(input_domain, input_metric, output_measure, scale, **more)
    tag = Tag(_kind(output_measure), float(scale), is_rounded=True)
    return _around(
        inner, lambda value: _released(tag, value, inner(value)), inner.input_carrier_type
    )


def _noisy_max(
    make: Any, input_domain: Any, input_metric: Any, output_measure: Any, scale: float, **more: Any
) -> Any:
    inner = make(input_domain, input_metric, output_measure, scale, **more)
    tag = Tag("selection", float(scale))
    return _around(inner, lambda scores: _released(tag, scores, inner(scores)), "usize")


def _counts(make: Any, domain: Any, metric: Any, measure: Any, plan: Any, **settings: Any) -> Any:
    """Counts by public keys. The same query with no noise gives the values under it."""
    inner, scale = make(domain, metric, measure, plan, **settings), settings.get("global_scale")
    if not scale or settings.get("threshold"):
        return inner
    tag = Tag(_kind(measure), float(scale), is_rounded=True)

    def function(rows: Any) -> Any:
        noisy = inner(rows).collect()
        if noisy.columns[-1] != "len":
            return noisy.lazy()
        exact = make(domain, metric, measure, plan, global_scale=0.0)(rows).collect()
        exact, noisy = (frame.sort(frame.columns[:-1] or "len") for frame in (exact, noisy))
        released = _released(tag, exact["len"].to_numpy(), noisy["len"].to_numpy())
        return noisy.with_columns(len=np.asarray(released)).lazy()

    return _around(inner, function, "ExtrinsicObject")


def _kind(measure: Any) -> str:
    return "gaussian" if "Concentrated" in str(measure) else "laplace"


def _released(tag: Tag, value: Any, noisy: Any) -> Any:
    tape = Tape.listening()
    try:
        return tape.release(tag, value, noisy)[0] if tape else noisy
    except Parted as parted:  # only an Exception can pass through Rust
        raise RuntimeError(parted.how) from None


def _around(inner: Any, function: Callable[[Any], Any], returns: Any) -> Any:
    space = inner.input_domain, inner.input_metric, inner.output_measure
    make = import_module("opendp._internal")._make_measurement
    return make(*space, function=function, privacy_map=inner.map, TO=returns)
