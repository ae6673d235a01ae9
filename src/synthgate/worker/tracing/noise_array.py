"""A numpy array that knows it is noise, so that `x + noise` shows `x`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .places import is_called_by
from .tape import Tag, Tape

_as_plain = np.asarray
ONE_SIDED = "exponential"  # or geometric: no protection alone, and half of Laplace noise
UNIFORM = "uniform"  # from 0 to 1, with a value for each row
_CHECKED = 200  # values
_COMPARISONS = (np.greater, np.greater_equal, np.less, np.less_equal)


class Noise(np.ndarray):  # type: ignore[type-arg,unused-ignore]
    tag: Tag | None = None

    def __array_finalize__(self, source: Any) -> None:
        tag = getattr(source, "tag", None) if isinstance(source, Noise) else None
        is_alike = tag and np.size(tag.scale) == np.size(tag.centre) == 1
        keeps_scales = tag and (is_alike or self.shape == source.shape)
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
            follow = _FOLLOWERS.get(tag.kind, _follow)
            result, tag = follow(tape, ufunc, tag, noise, others, result, noise_at == 0)
        elif tape and (ufunc, method) == (np.subtract, "__call__") and tags[0] and tags[1]:
            result, tag = _difference(tape, tags[0], tags[1], result)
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

    def argmax(self, *arguments: Any, **keywords: Any) -> Any:
        """Scores with exponential noise are a selection, if only the highest is read."""
        index, tape, tag = (
            _stripped(self).argmax(*arguments, **keywords),
            Tape.listening(),
            self.tag,
        )
        if tape and tag and tag.kind == ONE_SIDED and _has_value(tag) and self.ndim == 1:
            return tape.release(tag._replace(kind="selection", centre=0), tag.centre, index)[0]
        return index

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


def fault_of(noise: Any, tag: Tag, value: Any) -> str:
    """Says why this noise, added to this value, is no protection, if that is so."""
    if np.broadcast(noise, value).size > noise.size:
        return "one draw is shared by several values"
    if not is_intact(noise, tag):
        return (
            "the noise is repeated or zeroed"
            if noise.dtype.kind == "f"
            else "the noise is cut to whole numbers"
        )
    return ""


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
    if ufunc in (np.rint, np.floor, np.ceil) and not np.any(tag.centre):
        return result, tag._replace(is_rounded=True)
    if len(others) != 1 or others[0].dtype.kind not in "biufO":
        return result, None
    if ufunc in (np.add, np.subtract) and (fault := fault_of(noise, tag, others[0])):
        tape.spoil(tag, fault)
        return result, None
    if np.shape(result) != noise.shape:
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


def _follow_one_sided(
    tape: Tape, ufunc: Any, tag: Tag, noise: Any, others: list[Any], result: Any, is_first: bool
) -> tuple[Any, Tag | None]:
    """Keeps the tag while the noise may yet become two-sided, or pick the highest score."""
    if len(others) != 1 or np.shape(result) != noise.shape or others[0].dtype.kind not in "biuf":
        return result, None
    (other,) = others
    if ufunc is np.add and not _has_value(tag):
        return result, tag._replace(centre=np.array(np.broadcast_to(other, noise.shape)))
    if ufunc is np.subtract and is_first and other.size == 1 and not _has_value(tag):
        return result, tag._replace(centre=tag.centre - other.item())
    if ufunc is np.multiply and not np.any(tag.centre) and not tag.is_rounded:
        if (other > 0).all():
            return result, tag.times(other)
        if other.shape == noise.shape and set(np.unique(other)) == {-1, 1}:
            return result, tag._replace(kind="laplace")
    return result, None


def _difference(tape: Tape, first: Tag, second: Tag, result: Any) -> tuple[Any, Tag | None]:
    """Two like draws of exponential or geometric noise differ by Laplace noise."""
    is_alike = first.is_rounded == second.is_rounded and np.all(first.scale == second.scale)
    if not (first.kind == second.kind == ONE_SIDED and is_alike) or _has_value(second):
        return result, None
    tape.merged.add(second.origin)
    tag = first._replace(kind="laplace", centre=0)
    if not _has_value(first):
        return result, (tag if first.centre == second.centre else None)
    if tape.is_sampling(np.shape(result)) or (tag.is_rounded and (first.centre % 1).any()):
        return result, None
    return tape.release(tag, first.centre, _as_plain(result))[0], None


def _has_value(tag: Tag) -> bool:
    return isinstance(tag.centre, np.ndarray)


def _follow_uniform(
    tape: Tape, ufunc: Any, tag: Tag, noise: Any, others: list[Any], result: Any, is_first: bool
) -> tuple[Any, Tag | None]:
    if ufunc in _COMPARISONS and others[0].size == 1 and noise.shape == (tape.rows,):
        is_below = (ufunc in (np.less, np.less_equal)) == is_first
        limit = float(others[0].item())
        tape.sample(tag.origin, limit if is_below else 1 - limit, result)
    return result, None


_FOLLOWERS = {ONE_SIDED: _follow_one_sided, UNIFORM: _follow_uniform}


def _stripped(value: Any) -> Any:
    return value.view(np.ndarray) if isinstance(value, Noise) else value


def _outranks(value: Any) -> bool:
    """Tells a pandas object, which takes the operation apart and comes back with its arrays."""
    return hasattr(value, "__pandas_priority__") or hasattr(value, "iloc")
