"""Hooks into PyTorch, which also covers Opacus, old and new."""

from __future__ import annotations

from typing import Any

import numpy as np

from .noise_array import ONE_SIDED, UNIFORM, Noise, fault_of, only_tag
from .numpy_noise import CHOICE
from .places import current_place, is_importing
from .tape import Tag, Tape

_TAG = "_synthgate_tag"
_ADDING = {"add", "radd", "iadd", "sub", "rsub", "isub"}
_MULTIPLYING = {"mul", "rmul", "imul"}
_DIVIDING = {"div", "idiv", "truediv", "itruediv", "true_divide"}
_CONVERTING = {"item", "tolist", "numpy", "array"}
_BELOW, _ABOVE = {"lt", "le", "less"}, {"gt", "ge", "greater"}
_DRAWING = {
    *("rand", "rand_like", "randn", "randn_like", "randint", "randint_like", "randperm", "random"),
    *("normal", "uniform", "bernoulli", "multinomial", "poisson", "binomial", "exponential"),
    *("geometric", "cauchy", "log_normal", "standard_gamma", "sample_dirichlet", "dropout"),
    *("gumbel_softmax", "kaiming_uniform"),
}
_RESHAPING = {
    *("to", "cpu", "type", "type_as", "float", "double", "clone", "detach", "contiguous", "neg"),
    *("view", "view_as", "reshape", "reshape_as", "flatten", "squeeze", "unsqueeze", "getitem"),
}


def install(torch: Any, seed: int | None) -> None:
    hooks = _Hooks(torch)

    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            tape = Tape.listening()
            if tape is None:
                return function(*arguments, **keywords or {})
            result = hooks.call(tape, function, arguments, keywords or {})
            is_draw = getattr(function, "__name__", "").strip("_") in _DRAWING
            if is_draw and isinstance(result, torch.Tensor) and not is_importing():
                tape.note(current_place(), tuple(result.shape))
            return result

    Mode().__enter__()
    for name in ("from_numpy", "as_tensor", "tensor"):
        setattr(torch, name, _keeping_tag(getattr(torch, name)))
    laplace = torch.distributions.Laplace
    laplace.sample = hooks.around_location(laplace.sample)
    if seed is not None:
        torch.manual_seed(seed)  # it was not there to be seeded when this run began


def _keeping_tag(convert: Any) -> Any:
    def converted(source: Any, *arguments: Any, **keywords: Any) -> Any:
        tensor = convert(source, *arguments, **keywords)
        if isinstance(source, Noise):
            setattr(tensor, _TAG, _tag_of(source))
        return tensor

    return converted


class _Hooks:
    def __init__(self, torch: Any) -> None:
        self._tensor, self._from_numpy = torch.Tensor, torch.from_numpy

    def call(self, tape: Tape, function: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", "").strip("_")
        tags = list(map(_tag_of, arguments[:2]))
        noise_at, tag = only_tag(tags)
        other = arguments[1 - noise_at] if len(tags) == 2 else None
        if tag and tag.kind == UNIFORM:
            return self._compared(tape, tag, name, other, function(*arguments, **keywords))
        if tag and (name in _CONVERTING or getattr(function, "__name__", "") == "__float__"):
            tape.is_followed[current_place()] = False
        elif tag:
            tape.follows(tag)
        if tag and name in _ADDING and self._is_value(other):
            value = np.array(self._numbers(other))
            noise = np.array(self._numbers(arguments[noise_at]))
            result = function(*arguments, **keywords)
            weight = keywords.get("alpha", 1)
            if noise_at == 1:  # the weight goes with the second operand
                tag = tag.times(weight)
            else:
                value = value * weight
            if fault := fault_of(noise, tag, value):
                tape.spoil(tag, fault)
            is_release = value.size == noise.size and not fault
            return self._released(tape, tag, value, result) if is_release else _tagged(result, None)
        result = function(*arguments, **keywords)
        if not isinstance(result, self._tensor):
            return result
        if name == "normal":
            if arguments and result is arguments[0]:  # drawn in place
                arguments = arguments[1:]
            return self._normal(tape, result, *arguments, **keywords)
        if name == "multinomial" and result.numel() == 1 and self._is_value(arguments[0]):
            odds = self._numbers(arguments[0]).astype(float)
            return self._freeze(result, tape.release(CHOICE, odds / odds.sum(), result.numpy())[0])
        if name in ("randn", "randn_like"):
            return _tagged(result, Tag("gaussian", 1.0, origin=current_place()))
        if name == "rand" and tuple(result.shape) == (tape.rows,):
            return _tagged(result, Tag(UNIFORM, 1.0, origin=current_place()))
        if name == "bernoulli" and tuple(result.shape) == (tape.rows,) and arguments:
            rates = np.unique(
                self._numbers(arguments[0] if result is not arguments[0] else arguments[-1])
            )
            if len(rates) == 1:
                tape.sample(current_place(), float(rates[0]), result.numpy())
        if tag and self._is_value(other) and self._numbers(other).size == 1:
            if name in _MULTIPLYING:
                return _tagged(result, tag.times(self._numbers(other).item()))
            if name in _DIVIDING and noise_at == 0 and self._numbers(other).item():
                return _tagged(result, tag.times(1 / self._numbers(other).item()))
        return _tagged(result, tag if name in _RESHAPING and noise_at == 0 else None)

    def _compared(self, tape: Tape, tag: Tag, name: str, other: Any, result: Any) -> Any:
        """Notes a sample of the rows, where a uniform draw for each is compared with a rate."""
        if name in _BELOW | _ABOVE and self._is_value(other) and self._numbers(other).size == 1:
            limit = float(self._numbers(other).item())
            tape.sample(tag.origin, limit if name in _BELOW else 1 - limit, result.numpy())
        return result

    def around_location(self, sample: Any) -> Any:
        def sampled(distribution: Any, *arguments: Any, **keywords: Any) -> Any:
            result, tape = sample(distribution, *arguments, **keywords), Tape.listening()
            if tape is None:
                return result
            with tape.paused():
                centre, scale = map(self._numbers, (distribution.loc, distribution.scale))
            return self._around(tape, "laplace", centre, scale, result)

        return sampled

    def _normal(
        self, tape: Tape, result: Any, mean: Any = 0, std: Any = 1, *_: Any, **__: Any
    ) -> Any:
        if not (self._is_value(mean) and self._is_value(std)) or result.requires_grad:
            return _tagged(result, None)
        return self._around(tape, "gaussian", self._numbers(mean), self._numbers(std), result)

    def _around(self, tape: Tape, kind: str, centre: Any, scale: Any, result: Any) -> Any:
        if not scale.size or (scale != scale.flat[0]).any():
            return _tagged(result, None)
        tag = Tag(kind, float(scale.flat[0]), origin=current_place())
        if centre.size == 1 < result.numel():
            return _tagged(result, None if centre.any() else tag)
        return self._released(tape, tag, centre, result, may_be_pure=True)

    def _released(
        self, tape: Tape, tag: Tag, value: Any, result: Any, *, may_be_pure: bool = False
    ) -> Any:
        shape = tuple(result.shape)
        if result.requires_grad or value.size != result.numel() or tape.is_sampling(shape):
            return _tagged(result, None)
        frozen, is_pure = tape.release(tag, value.reshape(shape), self._numbers(result))
        return _tagged(self._freeze(result, frozen), tag if is_pure and may_be_pure else None)

    def _freeze(self, result: Any, frozen: Any) -> Any:
        return result.copy_(self._from_numpy(np.asarray(frozen)))

    def _is_value(self, value: Any) -> bool:
        """Tells whether it can be released.

        An activation that is yet to be differentiated cannot.
        """
        if isinstance(value, self._tensor):
            return not value.requires_grad
        return isinstance(value, (int, float, np.number, np.ndarray))

    def _numbers(self, value: Any) -> Any:
        is_tensor = isinstance(value, self._tensor)
        return np.asarray(value.detach().cpu().numpy() if is_tensor else value).view(np.ndarray)


def _tag_of(value: Any) -> Tag | None:
    tag = value.tag if isinstance(value, Noise) else getattr(value, _TAG, None)
    return None if tag is None or tag.kind == ONE_SIDED or np.any(tag.centre) else tag


def _tagged(tensor: Any, tag: Tag | None) -> Any:
    if tag or getattr(tensor, _TAG, None):
        setattr(tensor, _TAG, tag)
    return tensor
