"""Hooks into OpenDP's measurements.

One that is chained would be called only from Rust. So it is put inside a measurement of the same
privacy map, whose function is Python's.

OpenDP takes no seed. Its noise is replaced by keyed draws of the same kind and scale, as any other
sampler's is, so that two recordings of one fit are the same.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from importlib import import_module
from typing import Any

import numpy as np

from ..arrays import Array, with_numbers
from ..draws import keyed_generator
from ..importing import on_import
from ..places import current_stack
from ..runs import Run, Stopped

_NOISE = "_synthgate_noise"  # a measurement's kind and scale
_ACCEPTED = "_synthgate_accepted"  # the number that it was last called with


def install() -> None:
    on_import("opendp.measurements", _wrap_constructors)
    on_import("opendp.mod", _hook_calls)


def _wrap_constructors(module: Any) -> None:
    wrappers: dict[str, Any] = {
        "make_laplace": partial(_unchained, "laplace"),
        "make_gaussian": partial(_unchained, "gaussian"),
        "make_noise": _noise,
        "make_noisy_max": _noisy_max,
        "make_private_lazyframe": _counts,
    }
    for name, wrapper in wrappers.items():
        if hasattr(module, name):
            make = getattr(module, name)
            setattr(module, name, wraps(make)(partial(wrapper, make)))


def _hook_calls(module: Any) -> None:
    def hooked(call: Any) -> Any:
        def hook(measurement: Any, arg: Any) -> Any:
            if not (noise := vars(measurement).get(_NOISE)):
                return call(measurement, arg)
            # Some code asks for each cell's noise alone, around 0. One call shows that it is valid.
            is_repeated = type(arg) is float and vars(measurement).get(_ACCEPTED) == repr(arg)
            if is_repeated and Run.current and current_stack():
                return _measured(noise[0], noise[1], arg, arg)
            noisy = call(measurement, arg)
            vars(measurement)[_ACCEPTED] = repr(arg) if type(arg) is float else None
            return _measured(noise[0], noise[1], arg, noisy)

        return hook

    for name in ("__call__", "invoke"):
        setattr(module.Measurement, name, hooked(getattr(module.Measurement, name)))


def _unchained(
    kind: str,
    make: Any,
    input_domain: Any,
    input_metric: Any,
    scale: float,
    *more: Any,
    **keys: Any,
) -> Any:
    measurement = make(input_domain, input_metric, scale, *more, **keys)
    vars(measurement)[_NOISE] = kind, float(scale)
    return measurement


def _noise(
    make: Any, input_domain: Any, input_metric: Any, output_measure: Any, scale: float, **more: Any
) -> Any:
    inner, kind = (
        make(input_domain, input_metric, output_measure, scale, **more),
        _kind(output_measure),
    )
    return _around(
        inner, lambda value: _measured(kind, scale, value, inner(value)), inner.input_carrier_type
    )


def _noisy_max(
    make: Any, input_domain: Any, input_metric: Any, output_measure: Any, scale: float, **more: Any
) -> Any:
    inner = make(input_domain, input_metric, output_measure, scale, **more)

    def function(scores: Any) -> Any:
        index, run = inner(scores), Run.current
        if not run:
            return index
        noise = keyed_generator(run.count + run.draws.system.source).gumbel(0, scale, len(scores))
        signed = np.asarray(scores, dtype=float) * (-1 if more.get("negate") else 1)
        return run.pick("selection", scores, int(np.argmax(signed + noise)), float(scale))

    return _around(inner, function, "usize")


def _counts(make: Any, domain: Any, metric: Any, measure: Any, plan: Any, **settings: Any) -> Any:
    """Counts by public keys. The same query with no noise gives the values under it."""
    inner, scale = make(domain, metric, measure, plan, **settings), settings.get("global_scale")
    if not scale or settings.get("threshold"):
        return inner

    def function(rows: Any) -> Any:
        noisy = inner(rows).collect()
        if noisy.columns[-1] != "len":
            return noisy.lazy()
        exact = make(domain, metric, measure, plan, global_scale=0.0)(rows).collect()
        exact, noisy = (frame.sort(frame.columns[:-1] or "len") for frame in (exact, noisy))
        counts = exact["len"].to_numpy(), np.array(noisy["len"].to_numpy())
        return noisy.with_columns(len=_measured(_kind(measure), scale, *counts)).lazy()

    return _around(inner, function, "ExtrinsicObject")


def _kind(measure: Any) -> str:
    return "gaussian" if "Concentrated" in str(measure) else "laplace"


def _measured(kind: str, scale: float, value: Any, noisy: Any) -> Any:
    run = Run.current
    if not (run and (draw := run.begin_draw(kind, run.draws.system))):
        return noisy
    with run.paused():
        drawn = _keyed(keyed_generator(draw.key), kind, scale, value, np.array(noisy))
    return with_numbers(noisy, run.drew_noise(draw, kind, value, scale, drawn))


def _keyed(generator: Any, kind: str, scale: float, value: Any, noisy: Array) -> Array:
    """Returns another result that OpenDP could have given in place of `noisy`."""
    if noisy.dtype.kind == "f":
        sample = generator.normal if kind == "gaussian" else generator.laplace
        return np.asarray(value + sample(0, scale, noisy.shape), dtype=noisy.dtype)
    if noisy.dtype.kind not in "iu" or not scale:
        return noisy
    noise = _whole_noise(generator, kind, scale, noisy.size).reshape(noisy.shape)
    limits = np.iinfo(noisy.dtype)
    return np.asarray(np.clip(value + noise, limits.min, limits.max), dtype=noisy.dtype)


def _whole_noise(generator: Any, kind: str, scale: float, size: int) -> Array:
    """Canonne, Kamath and Steinke (2020), "The discrete Gaussian for differential privacy"."""
    width, noise = scale if kind == "laplace" else scale // 1 + 1, np.zeros(0)
    while len(noise) < size:
        drawn = np.subtract(*np.floor(generator.exponential(width, (2, size))))
        if kind == "gaussian":
            chance = np.exp(-np.square(np.abs(drawn) - scale**2 / width) / (2 * scale**2))
            drawn = drawn[generator.random(size) < chance]
        noise = np.append(noise, drawn)
    return noise[:size]


def _around(inner: Any, function: Callable[[Any], Any], returns: Any) -> Any:
    def through_rust(value: Any) -> Any:
        try:
            return function(value)
        except Stopped:  # only an Exception can pass, and the replay knows why it stopped
            raise RuntimeError("the replay has stopped") from None

    space = inner.input_domain, inner.input_metric, inner.output_measure
    make = import_module("opendp._internal")._make_measurement
    return make(*space, function=through_rust, privacy_map=inner.map, TO=returns)
