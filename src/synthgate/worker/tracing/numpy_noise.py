"""Hooks into numpy's generators: the global one, `RandomState` and `Generator`.

Each line that draws gets a stream of its own from the generator's seed. So a line that draws more
on other rows does not shift what later lines get.
"""

from __future__ import annotations

import pickle
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from .noise_array import ONE_SIDED, UNIFORM, keep_tags_through_conversions, tagged
from .places import current_place, is_importing
from .tape import Start, Tag, Tape

# Logistic noise has the same pure ε as Laplace noise of its scale.
_KINDS = {"laplace": "laplace", "logistic": "laplace", "normal": "gaussian", "gumbel": "gumbel"}
_STANDARD_NORMAL = ("standard_normal", "randn")
_UNIFORM = ("random", "random_sample", "rand")
_NO_DRAWS = ("seed", "get_state", "set_state", "spawn", "bit_generator")
_LEAST_SEED = 2**16
CHOICE = Tag("choice", 1.0)


def install() -> None:
    random: Any = np.random
    default_rng, plain_state = random.default_rng, random.RandomState
    generator, state = _hooked(random.Generator), _hooked(plain_state)

    def hooked_default_rng(seed: Any = None) -> Any:
        if isinstance(seed, generator):
            return seed
        return generator(default_rng(_repeatable(seed)).bit_generator)

    def begin(instance: Any, seed: Any = None) -> None:
        plain_state.__init__(instance, _repeatable(seed))

    def reseed(instance: Any, seed: Any = None) -> None:
        plain_state.seed(instance, _repeatable(seed))
        vars(instance).clear()

    state.__init__, state.seed = begin, reseed
    random.Generator, random.RandomState, random.default_rng = generator, state, hooked_default_rng
    shared = random.mtrand._rand = state(0)
    for name in dir(shared):
        if not name.startswith("_") and hasattr(random, name):
            setattr(random, name, getattr(shared, name))
    keep_tags_through_conversions()


def released_around(tape: Tape, tag: Tag, centre: Any, drawn: Any) -> Any:
    """Releases noise that was drawn around a value. Around zero, it stays tagged as noise."""
    noisy, is_pure = tape.release(tag, np.broadcast_to(centre, np.shape(drawn)), drawn)
    if is_pure:
        return tagged(noisy, tag)
    tape.follows(tag)
    return noisy


def _repeatable(seed: Any) -> Any:
    if seed is None and Tape.playing and not Tape.playing.keeps_entropy:
        place = current_place()
        Tape.playing.unseeded[place] += 1
        return zlib.crc32(f"{place} {Tape.playing.unseeded[place]}".encode())
    return seed


def _hooked(plain: Any) -> Any:
    class AnyInstance(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, plain)

    names = (name for name in dir(plain) if not name.startswith("_") and name not in _NO_DRAWS)
    return AnyInstance(plain.__name__, (plain,), {name: _hook(plain, name) for name in names})


def _hook(plain: Any, name: str) -> Callable[..., Any]:
    def hook(generator: Any, *arguments: Any, **keywords: Any) -> Any:
        if Tape.playing is None:
            return getattr(plain, name)(generator, *arguments, **keywords)
        place = current_place()
        stream, source = _stream(generator, plain, place)
        draw, tape = getattr(stream, name), Tape.listening()
        if tape is None or is_importing():
            return draw(*arguments, **keywords)
        drawn = _draw(tape, Tag(name, 1.0, source, origin=place), draw, arguments, keywords)
        shape = np.shape(arguments[0] if name == "shuffle" else drawn)
        tape.note(place, shape, int(np.sum(drawn)) if name == "multinomial" else None)
        if name in ("integers", "randint") and np.size(drawn) == 1 and drawn >= _LEAST_SEED:
            tape.seeds.add(place)
        return drawn

    return hook


def _draw(tape: Tape, tag: Tag, draw: Any, arguments: Any, keywords: Any) -> Any:
    """Calls the method that `tag` names, and tags or releases what it gives."""
    name = tag.kind
    if name in _KINDS:
        return _noise(
            tape, tape.drew(tag._replace(kind=_KINDS[name])), draw, *arguments, **keywords
        )
    if name in _STANDARD_NORMAL:
        return tagged(draw(*arguments, **keywords), tape.drew(tag._replace(kind="gaussian")))
    if name in _CHOICES and (chosen := _CHOICES[name](tape, draw, *arguments, **keywords)):
        return chosen[0]
    given = [*arguments, *keywords.values()]
    tape.draws.append((tag.origin, _fingerprint(given)))
    drawn = draw(*arguments, **keywords)
    if name in _ONE_SIDED:
        scale, is_rounded = _ONE_SIDED[name](*arguments, **keywords), name == "geometric"
        return tagged(drawn, tag._replace(kind=ONE_SIDED, scale=scale, is_rounded=is_rounded))
    if np.shape(drawn) == (tape.rows,):
        if name in _UNIFORM or (name == "uniform" and _is_standard(*arguments, **keywords)):
            return tagged(drawn, tag._replace(kind=UNIFORM))
        if name == "binomial" and np.array_equal(given[0], 1) and np.ndim(given[1]) == 0:
            tape.sample(tag.origin, float(given[1]), drawn)
    return drawn


def _is_standard(low: Any = 0, high: Any = 1, size: Any = None) -> bool:
    return np.array_equal(low, 0) and np.array_equal(high, 1)


def _geometric_scale(p: Any, size: Any = None) -> Any:
    with np.errstate(divide="ignore"):
        return -1 / np.log1p(-np.asarray(p, dtype=float))


def _stream(generator: Any, plain: Any, place: str) -> tuple[Any, int]:
    """Returns this place's stream of the generator, and a mark of the generator's seed.

    A generator that outlives a run, as a module's does, starts again with each.
    """
    kept = vars(generator)
    if kept.get("tape") is not Tape.playing:
        bits = getattr(generator, "bit_generator", None) or generator._bit_generator
        kept.update(tape=Tape.playing, streams={}, source=zlib.crc32(pickle.dumps(bits.state)))
        if Tape.playing:
            Tape.playing.starts[kept["source"]].append(Start(place, generator, bits))
    if place not in kept["streams"]:
        seed = [kept["source"], zlib.crc32(place.encode())]
        kept["streams"][place] = plain(np.random.PCG64(seed))
    return kept["streams"][place], kept["source"]


def _noise(
    tape: Tape, tag: Tag, draw: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None
) -> Any:
    drawn, tag = draw(loc, scale, size), tag.times(scale)
    if np.size(loc) == 1 < np.size(drawn):
        return tagged(drawn, tag._replace(centre=np.asarray(loc).item()))
    if not tape.is_sampling(np.shape(drawn)):
        return released_around(tape, tag, loc, drawn)
    tape.follows(tag)
    return drawn


def _choice(
    tape: Tape,
    draw: Any,
    a: Any,
    size: Any = None,
    replace: bool = True,
    p: Any = None,
    **more: Any,
) -> list[Any]:
    """Releases one weighted pick, as a selection. Many are sampling, and give an empty list."""
    if p is None or more or (size is not None and np.prod(size) != 1):
        return []
    index, _ = tape.release(CHOICE, p, draw(len(p), size, replace, p))
    return [index if np.ndim(a) == 0 else np.asarray(a)[index]]


def _multinomial(tape: Tape, draw: Any, n: Any, pvals: Any, size: Any = None) -> list[Any]:
    if size is not None or np.ndim(pvals) != 1 or not np.array_equal(n, 1):
        return []
    return [tape.release(CHOICE, pvals, draw(n, pvals))[0]]


_CHOICES: dict[str, Callable[..., list[Any]]] = {"choice": _choice, "multinomial": _multinomial}
# Each gives the scale, from the method's arguments.
_ONE_SIDED: dict[str, Callable[..., Any]] = {
    "exponential": lambda scale=1.0, size=None: np.asarray(scale, dtype=float),
    "standard_exponential": lambda *_, **__: 1.0,
    "geometric": _geometric_scale,
}


def _fingerprint(arguments: list[Any]) -> int:
    plain = (
        a for a in arguments if isinstance(a, (int, float, tuple, list, np.ndarray, np.number))
    )
    return zlib.crc32(repr([_digest(each) for each in plain]).encode())


def _digest(argument: Any) -> object:
    if isinstance(argument, np.ndarray) and argument.dtype.kind != "O":
        return zlib.crc32(argument.tobytes())
    return len(argument) if isinstance(argument, (list, np.ndarray)) else argument
