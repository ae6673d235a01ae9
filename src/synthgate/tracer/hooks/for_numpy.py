"""Hooks into numpy's generators: the global one, `RandomState` and `Generator`. SciPy uses them."""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from ..arrays import with_numbers
from ..draws import Draw, Seeding
from ..runs import Run
from . import sampling

# Logistic noise has the same pure ε as Laplace noise of its scale.
_KINDS = {"laplace": "laplace", "logistic": "laplace", "normal": "gaussian", "gumbel": "gumbel"}
_NO_DRAWS = ("seed", "get_state", "set_state", "spawn", "bit_generator")
_MOST_PICKS = 64  # without replacement; more are a sample


def install() -> None:
    random: Any = np.random
    default_rng, plain_state = random.default_rng, random.RandomState
    generator, state = _hooked(random.Generator), _hooked(plain_state)

    def hooked_default_rng(seed: Any = None) -> Any:
        return seed if isinstance(seed, generator) else generator(default_rng(seed).bit_generator)

    def reseed(instance: Any, seed: Any = None) -> None:
        plain_state.seed(instance, seed)
        if Run.current:
            Run.current.draws.seedings.pop(id(instance._bit_generator), None)

    state.seed = reseed
    random.Generator, random.RandomState, random.default_rng = generator, state, hooked_default_rng
    shared = random.mtrand._rand = state(0)
    for name in dir(shared):
        if not name.startswith("_") and hasattr(random, name):
            setattr(random, name, getattr(shared, name))


def _hooked(plain: Any) -> Any:
    class AnyInstance(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, plain)

    names = (name for name in dir(plain) if not name.startswith("_") and name not in _NO_DRAWS)
    return AnyInstance(plain.__name__, (plain,), {name: _hook(plain, name) for name in names})


def _hook(plain: Any, name: str) -> Callable[..., Any]:
    handle: Callable[..., Any] = _HANDLERS.get(name, _other)
    method = getattr(plain, name)

    def hook(generator: Any, *arguments: Any, **keywords: Any) -> Any:
        run = Run.current
        draw = run.begin_draw(name, _seeding_of(run, generator)) if run else None
        if not (run and draw):
            return method(generator, *arguments, **keywords)
        stream = plain(np.random.SFC64(draw.key))
        return handle(run, draw, getattr(stream, name), *arguments, **keywords)

    return hook


def _seeding_of(run: Run, generator: Any) -> Seeding:
    """The hooks never advance a generator, so its state is still that of its seed."""
    bits = getattr(generator, "bit_generator", None) or generator._bit_generator
    if id(bits) not in run.draws.seedings:
        sequence = getattr(bits, "_seed_seq", None)  # public only since numpy 1.25
        seed = sequence.entropy if sequence else bits.state["state"]["key"][0]
        is_small = isinstance(seed, (int, np.integer)) and bool(seed < sampling.SMALL_SEED)
        seeding = Seeding(zlib.crc32(pickle.dumps(bits.state)), is_small, "numpy")
        run.draws.seedings[id(bits)] = bits, seeding
    return run.draws.seedings[id(bits)][1]


def _noise(
    run: Run, draw: Draw, method: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None
) -> Any:
    drawn, kind = method(loc, scale, size), _KINDS[draw.sampler.method]
    return with_numbers(drawn, run.drew_noise(draw, kind, loc, scale, np.array(drawn)))


def _standard_normal(run: Run, draw: Draw, method: Any, *arguments: Any, **keywords: Any) -> Any:
    drawn = method(*arguments, **keywords)
    return with_numbers(drawn, run.drew_noise(draw, "gaussian", 0, 1, np.array(drawn)))


def _standard_uniform(run: Run, draw: Draw, method: Any, *arguments: Any, **keywords: Any) -> Any:
    drawn = method(*arguments, **keywords)
    return with_numbers(drawn, sampling.drew_uniform(run, draw, np.array(drawn)))


def _uniform(
    run: Run, draw: Draw, method: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None
) -> Any:
    drawn = method(low, high, size)
    return with_numbers(drawn, sampling.drew_uniform(run, draw, np.array(drawn), low, high))


def _binomial(run: Run, draw: Draw, method: Any, n: Any, p: Any, size: Any = None) -> Any:
    drawn = _other(run, draw, method, n, p, size)
    if np.ndim(n) or np.ptp(p):
        return drawn
    rate = float(np.ravel(p)[0])
    if n == 1 and np.ndim(drawn) == 1:
        return with_numbers(drawn, run.drew_sample(draw.sampler, rate, drawn))
    is_batch_size = n == run.rows and not np.ndim(drawn)
    return sampling.draw_batch_size(run, draw, rate) if is_batch_size else drawn


def _geometric(run: Run, draw: Draw, method: Any, p: Any, size: Any = None) -> Any:
    drawn = _other(run, draw, method, p, size)
    return sampling.drew_gaps(run, draw, p, drawn) if np.ndim(drawn) and not np.ndim(p) else drawn


def _choice(
    run: Run,
    draw: Draw,
    method: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    **more: Any,
) -> Any:
    """One weighted pick is a selection, and so are a few without replacement. More are sampling."""
    drawn = _other(run, draw, method, a, size, replace, p, **more)
    population, picks = len(a) if np.ndim(a) else int(a), int(np.prod(size or 1))
    if more or not np.size(drawn):
        return drawn
    if p is None:
        indices = None if replace or size is None else sampling.batch_first(run, population, picks)
    elif picks == 1 or (not replace and picks <= _MOST_PICKS):
        indices = run.pick("choice", p, method(population, size, replace, p), picks=picks)
        run.draws.usage[draw.sampler].kind = "choice"
    else:
        return drawn
    if indices is None:
        return drawn
    return np.asarray(a)[indices] if np.ndim(a) else indices


def _permutation(run: Run, draw: Draw, method: Any, x: Any, **more: Any) -> Any:
    drawn = _other(run, draw, method, x, **more)
    order = None if np.ndim(x) else sampling.batch_first(run, x)
    return drawn if order is None else order


def _multinomial(run: Run, draw: Draw, method: Any, n: Any, pvals: Any, size: Any = None) -> Any:
    drawn = method(n, pvals, size)
    usage = run.draws.end(draw, (int(np.sum(drawn)),))
    if np.sum(drawn) != 1 or np.ndim(pvals) != 1:
        return drawn
    usage.kind = "choice"
    return run.pick("choice", pvals, drawn)


def _other(run: Run, draw: Draw, method: Any, *arguments: Any, **keywords: Any) -> Any:
    drawn, name = method(*arguments, **keywords), draw.sampler.method
    given = [*arguments, *keywords.values()][:2]
    usage = run.draws.end(draw, (len(given[0]),) if name == "shuffle" else np.shape(drawn))
    if name in ("integers", "randint", "choice", "permutation", "shuffle"):
        sizes = (len(each) if hasattr(each, "__len__") else each for each in given)
        usage.picks_rows |= any(np.array_equal(size, run.rows) for size in sizes)
    if name in ("integers", "randint") and np.size(drawn):
        usage.is_seed |= bool(np.max(drawn) >= sampling.LEAST_SEED) and not usage.picks_rows
    return drawn


_HANDLERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KINDS, _noise),
    **dict.fromkeys(("standard_normal", "randn"), _standard_normal),
    **dict.fromkeys(("random", "random_sample", "rand"), _standard_uniform),
    "uniform": _uniform,
    "binomial": _binomial,
    "geometric": _geometric,
    "choice": _choice,
    "permutation": _permutation,
    "multinomial": _multinomial,
}
