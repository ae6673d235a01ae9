"""Hooks into JAX's draws. What compiled code adds cannot be seen."""

from __future__ import annotations

from typing import Any

from ..arrays import as_numbers, checksum, with_numbers
from ..draws import Seeding
from ..runs import Run

_KINDS = {"laplace": "laplace", "normal": "gaussian", "gumbel": "gumbel"}
_OTHERS = ("uniform", "exponential", "geometric", "bernoulli", "categorical", "choice", "randint")


def install(jax: Any) -> None:
    for name in (*_KINDS, *_OTHERS, "permutation"):
        setattr(jax.random, name, _hook(jax, name, getattr(jax.random, name)))


def _hook(jax: Any, name: str, method: Any) -> Any:
    def hook(key: Any, *arguments: Any, **keywords: Any) -> Any:
        run = Run.current
        state = as_numbers(jax.random.key_data(key)) if run else None
        if run is None or state is None:
            return method(key, *arguments, **keywords)
        if not (draw := run.begin_draw(name, Seeding(checksum(state), library="jax"))):
            return method(key, *arguments, **keywords)
        result = method(jax.random.fold_in(key, draw.key % 2**31), *arguments, **keywords)
        if name not in _KINDS or (drawn := as_numbers(result)) is None:
            run.draws.end(draw, result.shape)
            return result
        return with_numbers(result, run.drew_noise(draw, _KINDS[name], 0, 1, drawn))

    return hook
