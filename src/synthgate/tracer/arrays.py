"""Reads and overwrites numbers in any container: Python's, numpy's, pandas', PyTorch's or JAX's."""

from __future__ import annotations

import sys
import zlib
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

Array = Any  # a numpy array; the types of old versions of numpy take no parameters


def as_numbers(value: Any) -> Array | None:
    """Returns the value as an array, which may share its memory, or None if it is no number."""
    if not isinstance(value, np.ndarray):
        value = _as_array(value)
    if value is None or value.dtype.kind in "biuf":
        return value
    if value.dtype.kind == "O" and value.size and isinstance(value.flat[0], Real):
        try:
            return value.astype(float)
        except (TypeError, ValueError):
            return None
    return None


def with_numbers(container: Any, numbers: Array) -> Any:
    """Returns the container with these numbers in it. A mutable one is changed in place."""
    if isinstance(container, np.ndarray):
        container[...] = numbers
    elif isinstance(container, (pd.Series, pd.DataFrame)):
        container.iloc[:] = numbers
    elif is_tensor(container):
        container.data.copy_(sys.modules["torch"].from_numpy(np.array(numbers)))
    elif _is_jax_array(container):
        return sys.modules["jax"].numpy.asarray(numbers, dtype=container.dtype)
    elif isinstance(container, list):
        return np.asarray(numbers).tolist()
    else:
        return type(container)(np.asarray(numbers).item())
    return container


def is_tensor(value: Any) -> bool:
    return type(value).__module__.startswith("torch") and hasattr(value, "requires_grad")


def checksum(numbers: Array) -> int:
    return zlib.crc32(np.ascontiguousarray(numbers).data) if numbers.size else 0


def _as_array(value: Any) -> Array | None:
    if isinstance(value, (float, int, np.generic)):
        return np.asarray(value)
    if isinstance(value, (pd.Series, pd.DataFrame)):
        return value.to_numpy()
    try:
        if is_tensor(value):
            return value.detach().numpy()
        if _is_jax_array(value) or (isinstance(value, (list, tuple)) and _holds_numbers(value)):
            return np.asarray(value)
    except (RuntimeError, TypeError, ValueError):  # inside vmap, or a ragged list
        return None
    return None


def _holds_numbers(values: Any) -> bool:
    while isinstance(values, (list, tuple)) and values:
        values = values[0]
    return isinstance(values, Real)


def _is_jax_array(value: Any) -> bool:
    """Is false inside compiled code, where an array has no numbers yet."""
    return type(value).__name__ == "ArrayImpl"
