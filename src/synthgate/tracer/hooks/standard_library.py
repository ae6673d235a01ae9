"""Hooks into `random`, `secrets` and the system's random bytes."""

from __future__ import annotations

import hashlib
import os
import random
from collections.abc import Callable
from typing import Any

import numpy as np

from ..draws import Draw, Seeding
from ..places import calling_module
from ..runs import Run
from . import sampling

_METHODS = (
    *("random", "getrandbits", "gauss", "normalvariate", "choices"),
    *("choice", "sample", "shuffle", "randrange"),
)  # every other draw is made of these
_NAMING_MODULES = ("tempfile", "uuid", "multiprocessing")  # their names must not repeat
_MOST_SEEDS = 8  # a line that takes bytes more often may be making noise
_KEYED = random.Random()


def install(*, keeps_entropy: bool) -> None:
    plain = {name: getattr(random.Random, name) for name in _METHODS}
    for generator in (random.Random, random.SystemRandom):
        for name in _METHODS if generator is random.Random else _METHODS[:2]:
            setattr(generator, name, _hook(name, getattr(generator, name), plain[name]))
    _seed_from_urandom()
    shared = vars(random)["_inst"]
    for name in (*_METHODS, "seed"):
        setattr(random, name, getattr(shared, name))
    # `secrets` and numpy hold a method of the class from before.
    os.urandom = vars(random)["_urandom"] = _hooked_urandom(os.urandom, keeps_entropy)


def _hook(name: str, real: Any, plain: Any) -> Callable[..., Any]:
    def hook(generator: Any, *arguments: Any, **keywords: Any) -> Any:
        run = Run.current
        is_naming = run and calling_module(1).startswith(_NAMING_MODULES)
        draw = run.begin_draw(name, _seeding_of(run, generator)) if run and not is_naming else None
        if not (run and draw):
            return _unhooked(real, generator, *arguments, **keywords)

        def method(*given: Any, **named: Any) -> Any:
            with run.paused():
                _KEYED.seed(draw.key)
                return plain(_KEYED, *given, **named)

        handle: Callable[..., Any] = _HANDLERS.get(name, _other)
        return handle(run, draw, method, *arguments, **keywords)

    return hook


def _unhooked(function: Any, *arguments: Any, **keywords: Any) -> Any:
    if Run.current is None:
        return function(*arguments, **keywords)
    with Run.current.paused():
        return function(*arguments, **keywords)


def _seeding_of(run: Run, generator: Any) -> Seeding | None:
    if isinstance(generator, random.SystemRandom):
        return run.draws.system
    if id(generator) not in run.draws.seedings:
        is_small = getattr(generator, "has_a_small_seed", False)
        seeding = Seeding(hash(generator.getstate()[1]), is_small, "random")
        run.draws.seedings[id(generator)] = generator, seeding
    return run.draws.seedings[id(generator)][1]


def _gaussian(run: Run, draw: Draw, method: Any, mu: Any = 0.0, sigma: Any = 1.0) -> Any:
    drawn = method(mu, sigma)
    if np.ndim(drawn):  # one draw for a whole array, which then shows as a bypass
        run.draws.end(draw, ())
        return drawn
    return float(run.drew_noise(draw, "gaussian", mu, sigma, np.array(drawn)))


def _uniform(run: Run, draw: Draw, method: Any) -> float:
    return float(sampling.drew_uniform(run, draw, np.array(method())))


def _choices(
    run: Run, draw: Draw, method: Any, population: Any, weights: Any = None, **keywords: Any
) -> Any:
    if weights is None or keywords.get("k", 1) != 1:
        return _other(run, draw, method, population, weights, **keywords)
    run.draws.end(draw, (1,)).kind = "choice"
    odds = np.array(list(weights), dtype=float)
    (index,) = run.pick("choice", odds / odds.sum(), method(range(len(odds)), odds))
    return [population[index]]


def _other(run: Run, draw: Draw, method: Any, *arguments: Any, **keywords: Any) -> Any:
    drawn, name = method(*arguments, **keywords), draw.sampler.method
    listed = arguments[0] if name == "shuffle" else drawn
    usage = run.draws.end(draw, (len(listed),) if name in ("shuffle", "sample", "choices") else ())
    sizes = (len(each) if hasattr(each, "__len__") else each for each in arguments[:2])
    usage.picks_rows |= name != "getrandbits" and run.rows in sizes
    if name in ("getrandbits", "randrange"):
        is_large = drawn >= sampling.LEAST_SEED and not usage.picks_rows
        usage.is_seed = is_large and usage.calls <= _MOST_SEEDS
    return drawn


def _hooked_urandom(urandom: Any, keeps_entropy: bool) -> Callable[[int], bytes]:
    def hook(size: int) -> Any:
        run = Run.current
        is_naming = run and calling_module(1).startswith(_NAMING_MODULES)
        draw = run.begin_draw("urandom", run.draws.system) if run and not is_naming else None
        if not (run and draw):
            return urandom(size)
        usage = run.draws.end(draw, ())
        # numpy asks for each new generator's seed through `random`.
        is_for_a_generator = calling_module(1) in ("random", __name__)
        usage.is_seed = is_for_a_generator or (usage.calls <= _MOST_SEEDS and size <= 32)
        if keeps_entropy:
            return urandom(size)
        return hashlib.shake_256(str(draw.key).encode()).digest(size)

    return hook


def _seed_from_urandom() -> None:
    """Makes `random` take a missing seed from the hook above, and not from the system in C."""
    generator: Any = random.Random
    plain = generator.seed

    def seed(instance: Any, a: Any = None, version: int = 2) -> None:
        is_for_names = calling_module(2).startswith(_NAMING_MODULES)
        plain(instance, os.urandom(32) if a is None and not is_for_names else a, version)
        instance.has_a_small_seed = isinstance(a, int) and abs(a) < sampling.SMALL_SEED
        if Run.current:
            Run.current.draws.seedings.pop(id(instance), None)

    generator.seed = seed


_HANDLERS: dict[str, Callable[..., Any]] = {
    "gauss": _gaussian,
    "normalvariate": _gaussian,
    "random": _uniform,
    "choices": _choices,
}
