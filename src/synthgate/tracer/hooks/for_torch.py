"""Hooks into PyTorch, which also covers Opacus, old and new."""

from __future__ import annotations

import sys
import zlib
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..arrays import as_numbers, with_numbers
from ..draws import Draw, Seeding
from ..runs import Run
from . import operators, sampling

_SIGNS = {"add": (1, 1), "radd": (1, 1), "iadd": (1, 1), "rsub": (-1, 1)}
_SIGNS |= dict.fromkeys(("sub", "isub", "subtract"), (1, -1))
_COMPARISONS = {"lt": "lt", "le": "le", "less": "lt", "gt": "gt", "ge": "ge", "greater": "gt"}
_BOUNDS = {"clamp", "clip", "clamp_max", "clamp_min", "minimum", "maximum", "min", "max"}
_DRAWS = {
    *("rand", "rand_like", "randn", "randn_like", "randint", "randint_like", "randperm", "random"),
    *("normal", "uniform", "bernoulli", "multinomial", "poisson", "binomial", "exponential"),
    *("geometric", "cauchy", "log_normal", "standard_gamma", "sample_dirichlet", "gumbel_softmax"),
    *("dropout", "dropout1d", "dropout2d", "alpha_dropout", "kaiming_uniform"),
}
_MOST_PICKS = 64
# A generator takes no attribute, so each is known by the key that it was last seeded with.
_SEEDINGS: dict[int, Seeding] = {}


def install(torch: Any, seed: int | None) -> None:
    class Mode(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
        def __torch_function__(
            self, function: Any, types: Any, arguments: Any = (), keywords: Any = None
        ) -> Any:
            run, name = Run.current, getattr(function, "__name__", "").strip("_")
            if run is None or name not in _HANDLERS:
                return function(*arguments, **keywords or {})
            return _HANDLERS[name](run, name, function, arguments, keywords or {})

    Mode().__enter__()
    torch.seed = torch.random.seed = partial(operators.seed_from_system, torch)
    laplace = torch.distributions.Laplace
    laplace.rsample = _hooked_laplace(laplace.rsample)
    if seed is not None:
        torch.manual_seed(seed)  # it was not there to be seeded when this run began


def _add(run: Run, name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    compute = partial(function, *arguments, **keywords)
    if len(arguments) != 2:
        return compute()
    first, second = _SIGNS[name]
    weights = first, second * float(keywords.get("alpha", 1))
    caller = _caller()
    location = f"{caller.f_code.co_filename}:{caller.f_lasti}"
    run.log.visited.add(location)
    return operators.weighted_sum(run, location, weights, arguments, compute)


def _compare(run: Run, name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    result = function(*arguments, **keywords)
    if len(arguments) != 2:
        return result
    return operators.compared(run, _COMPARISONS[name], arguments[0], arguments[1], result)


def _bound(run: Run, name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    factors, first, second = [*arguments, None, None, None][:3]
    low, high = keywords.get("min", first), keywords.get("max", second)
    if name in ("clamp_max", "minimum", "min"):
        low, high = None, keywords.get("max", first)
    is_reduction = name in ("min", "max") and not hasattr(first, "shape")
    if is_reduction or (high is not None and low is not None and not np.array_equal(low, 0)):
        return function(*arguments, **keywords)
    bound = low if high is None else high
    if name in ("minimum", "maximum", "min", "max") and _is_one(factors):
        factors, bound = bound, factors
    numbers = as_numbers(factors)
    before = None if numbers is None else numbers.copy()  # the result may be written over them
    result = function(*arguments, **keywords)
    return operators.clipped(run, before, bound, result, is_upper=high is not None)


def _is_one(tensor: Any) -> bool:
    numbers = as_numbers(tensor)
    return numbers is not None and bool(np.all(numbers == 1))


def _differentiate(run: Run, name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    run.log.differentiates = True
    return function(*arguments, **keywords)


def _draw(run: Run, name: str, function: Any, arguments: Any, keywords: Any) -> Any:
    torch = sys.modules["torch"]
    draw = _begin(run, name, keywords.get("generator"))
    given = list(arguments)
    is_in_place = getattr(function, "__name__", "").endswith("_")
    parameters = [as_numbers(each) for each in given[is_in_place:]]
    result = function(*arguments, **keywords)
    if not (draw and isinstance(result, torch.Tensor)):
        return result
    drawn = as_numbers(result)
    modules = getattr(function, "__module__", None) or "", _caller().f_globals.get("__name__", "")
    if drawn is None or any(module.startswith("torch.nn") for module in modules):
        run.draws.end(draw, tuple(result.shape)).is_of_the_model = True
        return result
    named = {key: as_numbers(value) for key, value in keywords.items()}
    changed = _drawn_numbers(run, draw, drawn, parameters, named)
    return result if changed is drawn else with_numbers(result, changed)


def _drawn_numbers(run: Run, draw: Draw, drawn: Any, given: list[Any], named: Any) -> Any:
    """Hands a draw to the run by its kind. Returns the numbers to go on with."""
    name = draw.sampler.method

    def parameter(position: int, keyword: str, default: Any) -> Any:
        value = given[position] if position < len(given) else named.get(keyword)
        return default if value is None else value

    if name in ("randn", "randn_like"):
        return run.drew_noise(draw, "gaussian", 0, 1, drawn)
    if name == "normal":
        return run.drew_noise(
            draw, "gaussian", parameter(0, "mean", 0), parameter(1, "std", 1), drawn
        )
    if name in ("rand", "rand_like"):
        return sampling.drew_uniform(run, draw, drawn)
    if name == "uniform":
        return sampling.drew_uniform(
            run, draw, drawn, parameter(0, "from", 0), parameter(1, "to", 1)
        )
    usage = run.draws.end(draw, drawn.shape)
    first = np.asarray(parameter(0, "p", 0.5))
    if name == "bernoulli" and drawn.ndim == 1 and first.size and not np.ptp(first):
        return run.drew_sample(draw.sampler, float(first.flat[0]), drawn).astype(drawn.dtype)
    if name == "geometric":
        return sampling.drew_gaps(run, draw, float(first), drawn)
    if name in ("random", "randint") and drawn.size:
        usage.is_seed = bool(drawn.max() >= max(sampling.LEAST_SEED, run.rows))
    if name in ("randint", "randperm", "multinomial"):
        sizes = (first.shape[-1:] if name == "multinomial" else each for each in given[:2])
        usage.picks_rows |= any(np.array_equal(np.ravel(size), [run.rows]) for size in sizes)
    if name == "multinomial" and first.size == first.shape[-1]:
        has_replacement = bool(parameter(2, "replacement", False))
        if drawn.size == 1 or (not has_replacement and drawn.size <= _MOST_PICKS):
            usage.kind, odds = "choice", first.astype(float).ravel()
            return run.pick("choice", odds / odds.sum(), drawn.copy(), picks=drawn.size)
    order = sampling.batch_first(run, drawn.size) if name == "randperm" else None
    return drawn if order is None else order


def _begin(run: Run, name: str, generator: Any) -> Draw | None:
    """Seeds the generator for this draw alone."""
    generator = generator or sys.modules["torch"].default_generator
    seed = generator.initial_seed()
    seeding = _SEEDINGS.get(seed) or Seeding(
        zlib.crc32(generator.get_state().numpy()), seed < sampling.SMALL_SEED, "torch"
    )
    if draw := run.begin_draw(name, seeding):
        _SEEDINGS[draw.key] = seeding
        generator.manual_seed(draw.key)
    return draw


def _hooked_laplace(sample: Any) -> Any:
    def sampled(distribution: Any, *arguments: Any, **keywords: Any) -> Any:
        run = Run.current
        if run is None or not (draw := _begin(run, "laplace", None)):
            return sample(distribution, *arguments, **keywords)
        with run.paused():
            result = sample(distribution, *arguments, **keywords)
        numbers = [as_numbers(each) for each in (distribution.loc, distribution.scale, result)]
        if any(each is None for each in numbers):
            return result
        return with_numbers(result, run.drew_noise(draw, "laplace", *numbers))

    return sampled


def _caller() -> Any:
    """Returns the frame that called PyTorch, above a handler and PyTorch's own wrappers."""
    frame: Any = sys._getframe(3)
    while frame.f_globals.get("__name__") in ("torch.overrides", "torch._tensor"):
        frame = frame.f_back
    return frame


_HANDLERS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_SIGNS, _add),
    **dict.fromkeys(_COMPARISONS, _compare),
    **dict.fromkeys(_BOUNDS, _bound),
    **dict.fromkeys(_DRAWS, _draw),
    **dict.fromkeys(("backward", "grad"), _differentiate),
}
