"""Hooks into the functions that a card names. Noise is tested by its draws."""

from __future__ import annotations

import inspect
import math
import random
import sys
from collections.abc import Mapping
from functools import partial, reduce, wraps
from pathlib import Path
from typing import Any

import numpy as np

from ..importing import on_import
from . import CardFault
from .draw_tests import TAILS, tested
from .noise_array import tagged
from .places import current_place, own_file
from .tape import Tag, Tape

Functions = Mapping[str, Mapping[str, Any]]  # by "module:function", or "function" in the adapter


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

    is_tested = False

    @wraps(function)
    def hook(*arguments: Any, **keywords: Any) -> Any:
        nonlocal is_tested
        tape = Tape.listening()
        if tape is None:
            return function(*arguments, **keywords)
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        read = partial(_read, address, dict(bound.arguments))
        tag = Tag(description["kind"], np.abs(read(description["scale"])))
        value = read(description["value"]) if description["value"] else None
        state = random.getstate()
        with tape.paused():
            result = function(*arguments, **keywords)
            if tape.tests_functions and tag.kind in TAILS and not is_tested:
                is_tested = True
                if fault := tested(partial(function, *arguments, **keywords), tag, value):
                    tape.misdrawn = tape.misdrawn or (_place_of(function), fault)
        random.setstate(state)  # how much it drew may depend on the rows
        random.seed(random.random())
        if value is not None:
            return tape.release(tag, value, result)[0]
        return tagged(
            result, tape.drew(tag)._replace(is_rounded=not np.any(np.asarray(result) % 1))
        )

    vars(hook)["is_hooked"] = True
    is_static = isinstance(inspect.getattr_static(owner, name), (staticmethod, classmethod))
    setattr(owner, name, staticmethod(hook) if is_static else hook)


def _place_of(function: Any) -> str:
    code = getattr(function, "__code__", None)
    file = own_file(code.co_filename) if code else None
    return f"{file}:{code.co_firstlineno}" if code and file else current_place()


def _read(address: str, arguments: dict[str, Any], expression: str) -> Any:
    try:
        value = eval(str(expression), {"sqrt": math.sqrt, "log": math.log}, arguments)
        return np.array(list(value.values()) if isinstance(value, Mapping) else value, dtype=float)
    except Exception as error:
        raise CardFault(
            f"its card describes {address} with {expression!r}, which raises "
            f"{type(error).__name__}; write it in terms of the function's arguments"
        ) from None
