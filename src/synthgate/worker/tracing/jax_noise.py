"""Hooks into JAX's draws, and the arithmetic on them. Compiled code cannot be seen."""

from __future__ import annotations

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .noise_array import fault_of
from .places import current_place
from .tape import Tag, Tape

_KINDS = {"laplace": "laplace", "normal": "gaussian", "gumbel": "gumbel"}
_OTHERS = ("uniform", "exponential", "geometric", "bernoulli", "categorical", "choice", "randint")
# JAX's arrays take no attribute. So each run keeps its noise, with the tag, by the array's id.
_TAGS: WeakKeyDictionary[Tape, dict[int, tuple[Any, Tag]]] = WeakKeyDictionary()


def install(jax: Any) -> None:
    array = jax._src.array.ArrayImpl
    for name in (*_KINDS, *_OTHERS, "permutation"):
        setattr(jax.random, name, _drawing(getattr(jax.random, name), _KINDS.get(name), array))
    for name in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv"):
        setattr(array, f"__{name}__", _operating(getattr(array, f"__{name}__"), name, jax, array))


def _drawing(draw: Any, kind: str | None, array: type) -> Any:
    def hook(*arguments: Any, **keywords: Any) -> Any:
        drawn, tape = draw(*arguments, **keywords), Tape.listening()
        if tape:
            tape.note(current_place(), drawn.shape)
            if kind and type(drawn) is array:
                _tag(tape, drawn, Tag(kind, 1.0, origin=current_place()))
        return drawn

    return hook


def _operating(operate: Any, name: str, jax: Any, array: type) -> Any:
    def hook(one: Any, other: Any) -> Any:
        result, tape = operate(one, other), Tape.listening()
        known = _TAGS.get(tape, {}) if tape else {}
        if not tape or type(result) is not array or (id(one) in known) == (id(other) in known):
            return result
        noise, value = (one, other) if id(one) in known else (other, one)
        tag, is_first = known[id(noise)][1], noise is one
        noise, value = np.asarray(noise), np.asarray(value)
        if name.endswith("mul") or (name == "truediv" and is_first):
            return _tag(tape, result, tag.times(1 / value if name == "truediv" else value))
        if name == "truediv" or tape.is_sampling(np.broadcast(noise, value).shape):
            return result
        if fault := fault_of(noise, tag, value):
            tape.spoil(tag, fault)
            return result
        frozen, _ = tape.release(tag, np.broadcast_to(value, noise.shape), np.asarray(result))
        return jax.numpy.asarray(frozen)

    return hook


def _tag(tape: Tape, noise: Any, tag: Tag) -> Any:
    _TAGS.setdefault(tape, {})[id(noise)] = noise, tag
    return noise
