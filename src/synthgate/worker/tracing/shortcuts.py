"""Spares each replay the slow work that an earlier run did on the same inputs.

Only functions whose source has been read are patched, and only in the version that was read.
"""

from __future__ import annotations

import hashlib
import io
import math
import pickle
from collections import defaultdict
from collections.abc import Callable
from functools import partial, wraps
from importlib.metadata import distributions
from types import FunctionType
from typing import Any

from ..importing import on_import

_PLAIN_PACKAGES = {"builtins", "copyreg", "jax", "mbi", "numpy", "opendp"}


def install() -> None:
    on_import("mbi.estimation", partial(_patch, "1.1.0", "mirror_descent", remembering))
    on_import("opendp.mod", partial(_patch, "0.16.0", "binary_search_param", retrying_scales))


def remembering(estimate: Callable[..., Any]) -> Callable[..., Any]:
    """Fits a graphical model once for each set of arguments. The model is immutable."""
    models: dict[bytes, Any] = {}

    def remembered(*arguments: Any, **keywords: Any) -> Any:
        pickled = io.BytesIO()
        try:
            _PlainPickler(pickled).dump((arguments, keywords))
        except (pickle.PicklingError, TypeError, ValueError, AttributeError):
            return estimate(*arguments, **keywords)
        key = hashlib.sha256(pickled.getvalue()).digest()
        if key not in models:
            models[key] = estimate(*arguments, **keywords)
        return models[key]

    return remembered


def retrying_scales(search: Callable[..., Any]) -> Callable[..., Any]:
    """Tries an earlier answer first, and keeps it if it is still the least scale that fits."""
    answers: dict[object, list[float]] = defaultdict(list)

    def searched(
        make_chain: Any, d_in: Any, d_out: Any, bounds: Any = (None, None), T: Any = None
    ) -> Any:
        if T is not float or bounds != (None, None):
            return search(make_chain, d_in, d_out, bounds, T)
        earlier = answers[getattr(make_chain, "__code__", None), repr(d_out)]
        for scale in earlier:
            is_enough = make_chain(scale).check(d_in, d_out)
            if is_enough and not make_chain(math.nextafter(scale, 0)).check(d_in, d_out):
                return scale
        earlier.append(search(make_chain, d_in, d_out, bounds, T))
        return earlier[-1]

    return searched


class _PlainPickler(pickle.Pickler):
    """Refuses anyone else's code: it is pickled by name alone, and could read the rows."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # equal values then give equal bytes, whichever of them are one object

    def reducer_override(self, value: Any) -> Any:
        is_code = isinstance(value, (FunctionType, type))
        if is_code and value.__module__.partition(".")[0] not in _PLAIN_PACKAGES:
            raise pickle.PicklingError
        return NotImplemented


def _patch(version: str, name: str, shorten: Callable[[Any], Any], module: Any) -> None:
    installed = distributions(name=module.__name__.partition(".")[0])
    if {package.version for package in installed} == {version}:
        function = getattr(module, name)
        setattr(module, name, wraps(function)(shorten(function)))
