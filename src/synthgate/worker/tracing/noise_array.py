"""A numpy array that knows it is noise, so that `x + noise` shows `x`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .places import is_called_by
from .tape import Tag, Tape

_as_plain = np.asarray
_CHECKED = 200  # values
_COMPARISONS = (np.greater, np.greater_equal, np.less, np.less_equal)


class Noise(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    tag: Tag | None = None

    def __array_finalize__(self, source: Any) -> None:
        tag = getattr(source, "tag", None) if isinstance(source, Noise) else None
        keeps_scales = tag and (np.size(tag.scale) == 1 or self.shape == source.shape)
        self.tag = tag if keeps_scales else None

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        targets = keywords.get("out") or ()
        if targets:
            keywords["out"] = tuple(map(_stripped, targets))
        tags = [each.tag if isinstance(each, Noise) else None for each in inputs]
        plain = list(map(_stripped, inputs))
        if any(map(_outranks, plain)):
            return NotImplemented
        tape = Tape.listening()
        noise_at, tag = only_tag(tags)
        if not tape or method != "__call__":
            tag = None
        for each in tags:
            if tape and each:
                tape.follows(each)
        # Copied first, since the result may be written over them.
        others = list(map(np.copy, plain)) if tag else []
        result = getattr(ufunc, method)(*plain, **keywords)
        if tape and tag and "where" not in keywords:
            noise = others.pop(noise_at)
            result, tag = _follow(tape, ufunc, tag, noise, others, result, noise_at == 0)
        else:
            tag = None
        if targets and isinstance(targets[0], Noise):
            targets[0].tag = tag
            return targets[0]
        return tagged(result, tag) if tag and not targets else result

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        is_scalar = isinstance(item, np.floating) and self.tag and np.size(self.tag.scale) == 1
        is_ours = is_scalar and not is_called_by("numpy", "pandas", "scipy", depth=1)
        return tagged(item, self.tag) if is_ours else item

    def __setitem__(self, index: Any, value: Any) -> None:
        self.tag = None
        super().__setitem__(index, value)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def tolist(self) -> Any:
        if not self.tag or np.size(self.tag.scale) > 1:
            return _stripped(self).tolist()
        return [each.tolist() for each in self] if self.ndim else self

    def __round__(self, digits: int | None = None) -> Any:
        return np.rint(self) if digits is None else round(float(self), digits)

    def round(self, decimals: Any = 0, out: Any = None) -> Any:
        if not decimals and out is None:
            return np.rint(self)
        return _stripped(self).round(decimals, out)


def tagged(values: Any, tag: Tag | None) -> Noise:
    noise = _as_plain(values).view(Noise)
    noise.tag = tag
    return noise


def only_tag(tags: list[Tag | None]) -> tuple[int, Tag | None]:
    """Finds the operand that is noise, and its tag. There is no tag unless exactly one is."""
    positions = [index for index, tag in enumerate(tags) if tag]
    if len(positions) != 1:
        return 0, None
    return positions[0], tags[positions[0]]


def is_intact(noise: Any, tag: Tag) -> bool:
    """Tells whether noise is still what its tag says: not repeated, zeroed or cut to integers."""
    some = noise.ravel()[:_CHECKED]
    if tag.is_rounded or not np.all(tag.scale):
        return True
    return bool(noise.dtype.kind == "f" and len(np.unique(some)) >= 0.95 * len(some))


def keep_tags_through_conversions() -> None:
    """Patches numpy so that `np.array([draw() for ...])` is still known to be noise."""

    def keeping(convert: Callable[..., Any]) -> Callable[..., Any]:
        def converted(source: Any, *arguments: Any, **keywords: Any) -> Any:
            result = convert(source, *arguments, **keywords)
            parts = source if type(source) in (list, tuple) and source else [source]
            if not isinstance(parts[0], Noise) or is_called_by("numpy", "pandas", depth=1):
                return result
            tag = parts[0].tag
            alike = tag and np.size(tag.scale) == 1 and all(_has(part, tag) for part in parts)
            return tagged(result, tag) if alike else result

        return converted

    for name in ("array", "asarray"):
        setattr(np, name, keeping(getattr(np, name)))


def _has(part: object, tag: Tag) -> bool:
    return isinstance(part, Noise) and bool(
        part.tag
        and part.tag.kind == tag.kind
        and np.all(part.tag.scale == tag.scale)
        and np.all(part.tag.centre == tag.centre)
    )


def _follow(
    tape: Tape, ufunc: Any, tag: Tag, noise: Any, others: list[Any], result: Any, is_first: bool
) -> tuple[Any, Tag | None]:
    """Returns the result, frozen if it is a release, and its tag if it is still noise."""
    if ufunc is np.negative:
        return result, tag.times(-1)
    if ufunc is np.rint and not np.any(tag.centre):
        return result, tag._replace(is_rounded=True)
    if len(others) != 1 or np.shape(result) != noise.shape or others[0].dtype.kind not in "biufO":
        return result, None
    other = others[0].astype(float) if others[0].dtype.kind == "O" else others[0]
    if ufunc is np.multiply or (ufunc is np.divide and is_first):
        with np.errstate(all="ignore"):
            return result, tag.times(other if ufunc is np.multiply else 1 / other)
    if ufunc not in (np.add, np.subtract, *_COMPARISONS) or not is_intact(noise, tag):
        return result, None
    value = other if ufunc is np.add else np.negative(other, dtype=float)
    value = value + tag.centre if np.any(tag.centre) else value
    if other.size == 1 < noise.size:
        if ufunc is np.add:
            return result, tag._replace(centre=value.item())
        return result, None
    if tape.is_sampling(noise.shape) or (tag.is_rounded and (other % 1).any()):
        return result, None
    # Without a centre, `other` keeps the signs that tell a histogram.
    value = value if np.any(tag.centre) else other
    frozen, is_pure = tape.release(tag, np.broadcast_to(value, noise.shape), _as_plain(result))
    if np.ndim(result):
        result[...] = frozen
        return result, None
    is_still_noise = is_pure and is_called_by("scipy", depth=2)  # SciPy adds a centre of zero
    return _as_plain(frozen)[()], (tag if is_still_noise else None)


def _stripped(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Noise) else value


def _outranks(value: Any) -> bool:
    """Tells a pandas object, which takes the operation apart and comes back with its arrays."""
    return hasattr(value, "__pandas_priority__") or hasattr(value, "iloc")
