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
from contextlib import suppress
from copy import deepcopy
from functools import partial, reduce, wraps
from importlib.metadata import distributions
from types import FunctionType
from typing import Any
from unittest.mock import patch

from .importing import on_import
from .runs import Run

_PLAIN_PACKAGES = {"builtins", "copyreg", "dpmm", "jax", "mbi", "numpy", "opendp", "scipy"}
OPACUS = "1.6.0"
_RESULTS: dict[bytes, Any] = {}


def install() -> None:
    on_import("mbi.estimation", partial(_patch, "1.1.0", "mirror_descent", remembering_models))
    on_import("mbi.marginal_oracles", partial(_patch, "1.1.0", "variable_elimination", remembering))
    for version in ("0.14.2", "0.16.0"):
        on_import("opendp.mod", partial(_patch, version, "binary_search_param", retrying_scales))
    on_import(
        "dpmm.models.base.mbi.inference",
        partial(_patch, "0.1.9", "FactoredInference.mirror_descent", remembering_descents),
    )
    on_import(
        "opacus.accountants.analysis.rdp", partial(_patch, OPACUS, "compute_rdp", remembering)
    )
    on_import(
        "opacus.accountants.prv",
        partial(_patch, OPACUS, "PRVAccountant.get_epsilon", remembering_accounts),
    )


def once_for(inputs: object, compute: Callable[[], Any], *, is_model: bool = False) -> Any:
    """Computes a result, or returns the earlier one. `inputs` must be all that it rests on."""
    pickled = io.BytesIO()
    try:
        _PlainPickler(pickled).dump(inputs)
    except (pickle.PicklingError, TypeError, ValueError, AttributeError):
        return compute()
    key = hashlib.sha256(pickled.getvalue()).digest()
    if is_model and Run.current:
        Run.current.estimates(key)
    if key not in _RESULTS:
        _RESULTS[key] = compute()
    return deepcopy(_RESULTS[key])


def remembering(function: Callable[..., Any], *, is_model: bool = False) -> Callable[..., Any]:
    """Takes a function of its arguments alone, with no other effect but a callback's."""

    def remembered(*arguments: Any, **keywords: Any) -> Any:
        compute = partial(function, *arguments, **keywords)
        if "callback_fn" in keywords:
            return compute()
        return once_for((function.__name__, arguments, keywords), compute, is_model=is_model)

    return remembered


remembering_models = partial(remembering, is_model=True)


def remembering_accounts(get_epsilon: Callable[..., Any]) -> Callable[..., Any]:
    """Opacus's accountant has no state but its history."""

    def remembered(accountant: Any, *arguments: Any, **keywords: Any) -> Any:
        compute = partial(get_epsilon, accountant, *arguments, **keywords)
        return once_for((accountant.history, arguments, keywords), compute)

    return remembered


def remembering_descents(descend: Callable[..., Any]) -> Callable[..., Any]:
    """dpmm's engine sets up a model, which may draw, and then changes two of its attributes."""

    def remembered(
        engine: Any, measurements: Any, total: Any = None, *more: Any, **options: Any
    ) -> Any:
        if more or any(options.values()):  # such as a callback, which must see every iteration
            return descend(engine, measurements, total, *more, **options)
        engine._setup(measurements, total)
        model = engine.model

        def compute() -> tuple[Any, Any, Any]:
            with patch.object(engine, "_setup"):
                loss = descend(engine, measurements, total)
            return loss, model.potentials, model.marginals

        start = model.cliques, model.message_order, model.potentials, model.total
        inputs = start, dict(engine.groups), engine.iters, engine.metric
        loss, model.potentials, model.marginals = once_for(inputs, compute, is_model=True)
        return loss

    return remembered


def retrying_scales(search: Callable[..., Any]) -> Callable[..., Any]:
    """Tries an earlier answer first, and keeps it if it is still the least scale that fits."""
    answers: dict[object, list[float]] = defaultdict(list)

    def searched(make_chain: Any, d_in: Any, d_out: Any, *more: Any, **options: Any) -> Any:
        compute = partial(search, make_chain, d_in, d_out, *more, **options)
        is_unbounded = options.get("bounds") in (None, (None, None))
        if more or not is_unbounded or options.get("T") not in (float, None):
            return compute()
        earlier = answers[getattr(make_chain, "__code__", None), repr(d_out)]
        for scale in earlier:
            with suppress(Exception):  # the search will say what is wrong
                is_enough = make_chain(scale).check(d_in, d_out)
                if is_enough and not make_chain(math.nextafter(scale, 0)).check(d_in, d_out):
                    return scale
        if isinstance(scale := compute(), float):
            earlier.append(scale)
        return scale

    return searched


class _PlainPickler(pickle.Pickler):
    """Refuses anyone else's code: it is pickled by name alone, and could read the rows."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # equal values then give equal bytes, whichever of them are one object

    def reducer_override(self, value: Any) -> Any:
        is_compiled = type(value).__name__ == "PjitFunction"  # by `jax.jit`, as mbi's oracles are
        is_code = is_compiled or isinstance(value, (FunctionType, type))
        if is_code and value.__module__.partition(".")[0] not in _PLAIN_PACKAGES:
            raise pickle.PicklingError
        # Given a name, pickle checks that the function's module has this very object under it.
        return value.__qualname__ if is_compiled else NotImplemented


def _patch(version: str, path: str, shorten: Callable[[Any], Any], module: Any) -> None:
    installed = distributions(name=module.__name__.partition(".")[0])
    if {package.version for package in installed} == {version}:
        *owners, name = path.split(".")
        owner = reduce(getattr, owners, module)
        function = getattr(owner, name)
        setattr(owner, name, wraps(function)(shorten(function)))
