"""Hooks into the noise functions that a card names, and tests that they draw as it says."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable, Mapping
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any

import numpy as np

from .. import CardFault
from ..arrays import as_numbers, checksum, with_numbers
from ..draws import Seeding
from ..importing import on_import
from ..places import own_file
from ..runs import Run

Functions = Mapping[str, Mapping[str, Any]]  # by "module:function", or "function" in the adapter

_DRAWS = 4000
# Distances in scales, each with the fewest of the draws that must lie beyond it on either side.
# Correct noise falls short of one about once in a million times.
_TAILS = {"laplace": {2.3: 135, 4.5: 4}, "gaussian": {1.645: 135, 2.54: 4}}
_CLAMPED = 0.01  # of the results at one end

faults: dict[str, str] = {}  # by the place of each function that was tested; "" if it is right


def install(functions: Functions) -> None:
    for address, description in functions.items():
        if ":" in address:
            module = address.partition(":")[0].removesuffix(".py")
            on_import(module, partial(_wrap, address, description))


def install_in_adapter(functions: Functions, adapter: Any) -> None:
    """Hooks the functions in the adapter's file, which is run afresh for each fit."""
    module = sys.modules[getattr(adapter, "func", adapter).__module__]
    file = getattr(module, "__file__", "") or ""
    for address, description in functions.items():
        if ":" not in address or Path(file).stem == address.partition(":")[0].removesuffix(".py"):
            _wrap(address, description, module)


def _wrap(address: str, description: Mapping[str, Any], module: Any) -> None:
    *path, name = address.rpartition(":")[2].split(".")
    try:
        owner = reduce(getattr, path, module)
        function = getattr(owner, name)
    except AttributeError:
        raise CardFault(
            f"its card names the noise function {address}, which does not exist"
        ) from None
    if hasattr(function, "is_hooked"):
        return
    kind = description["kind"]

    @wraps(function)
    def hook(*arguments: Any, **keywords: Any) -> Any:
        call, run = partial(function, *arguments, **keywords), Run.current
        if run is None:
            return call()
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        read = partial(_read, address, dict(bound.arguments))
        scale = np.abs(read(description["scale"]))
        value = read(description["value"]) if description["value"] else None
        result, seeding = run.call_opaque(call)
        if kind == "selection":
            return run.pick(kind, value, result, scale)
        if (place := _place_of(function, address)) not in faults:
            with run.paused():
                faults[place] = _test_draws(call, kind, scale, value)
        return _measured(run, kind, scale, value, result, seeding)

    vars(hook)["is_hooked"] = True
    is_static = isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod))
    setattr(owner, name, staticmethod(hook) if is_static else hook)


def _measured(run: Run, kind: str, scale: Any, value: Any, result: Any, seeding: Any) -> Any:
    is_mapping = isinstance(result, Mapping)
    noisy = as_numbers(list(result.values()) if is_mapping else result)
    if noisy is None:
        return result
    centre = np.zeros(noisy.shape) if value is None else value
    if seeding is None and run.draws.uses_seeds:  # its generator is out of sight
        seeding = Seeding(checksum(np.round(noisy - centre, 6)))
    if not (draw := run.begin_draw(kind, seeding)):
        return result
    released = run.drew_noise(draw._replace(is_redrawn=False), kind, centre, scale, np.array(noisy))
    return dict(zip(result, released.tolist())) if is_mapping else with_numbers(result, released)


def _test_draws(call: Callable[[], Any], kind: str, scale: Any, value: Any) -> str:
    """Calls it until there are enough draws, and says what is wrong with them, if anything is."""
    try:
        results = [np.array(call(), dtype=float)]
        results += [np.array(call(), dtype=float) for _ in range(_DRAWS // results[0].size)]
        drawn = np.array(results)
        noise = drawn if value is None else drawn - value
    except Exception:  # it keeps a budget, or returns something else than numbers
        return ""
    if not np.ptp(drawn, axis=0).any() and noise.any():  # a fixed seed, which `fresh_noise` finds
        return ""
    slack = 0 if (noise % 1).any() else 1  # whole numbers reach a distance one step late
    for side in (1, -1):
        # A function may clamp its result, as a count at zero. That costs no privacy.
        if value is not None and np.mean(side * drawn == np.max(side * drawn)) > _CLAMPED:
            if np.ptp(drawn, axis=0).any():
                continue
            return "it adds no noise"
        for distance, fewest in _TAILS[kind].items():
            if np.mean(side * noise > distance * scale - slack) < fewest / _DRAWS:
                return f"its draws reach less far than {kind} noise of the scale in its card"
    return ""


def _place_of(function: Any, address: str) -> str:
    code = getattr(function, "__code__", None)
    file = own_file(code.co_filename) if code else None
    return f"{file}:{code.co_firstlineno}" if code and file else address


def _read(address: str, arguments: dict[str, Any], expression: str) -> Any:
    try:
        value = eval(str(expression), {"sqrt": math.sqrt, "log": math.log}, arguments)
        return np.array(list(value.values()) if isinstance(value, Mapping) else value, dtype=float)
    except Exception as error:
        raise CardFault(
            f"its card describes {address} with {expression!r}, which raises "
            f"{type(error).__name__}; write it in terms of the function's arguments"
        ) from None
