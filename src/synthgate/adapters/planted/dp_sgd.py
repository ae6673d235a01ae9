"""Each column's odds by class, trained by DP-SGD in numpy: correct, or with one privacy bug."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from .coding import Coding, draw, require_known

BUGS = {
    "no noise": "σ is 0",
    "no clipping": "rows' gradients are not clipped",
    "clipped by layer": "each column's part is clipped to the whole bound",
    "noise over the batch": "noise for the mean is added to the sum",
    "one step accounted": "σ is calibrated for one step",
    "one layer left out": "the classes' odds get no noise",
    "started from the rows": "the odds start at the rows' own",
}
CONTROLS = {"none": "Poisson batches, clipping and Gaussian noise"}
_STEPS, _RATE, _CLIP, _LEARNING_RATE = 40, 0.25, 0.3, 0.3
_ORDERS = (2, 3, 4, 6, 8, 12, 16, 20, 24, 32, 48, 64, 128, 256)


def dp_sgd(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bug: str,
    **_: Any,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    require_known(bug, BUGS | CONTROLS)
    coding, rng = Coding(schema), np.random.default_rng(seed)
    cells = coding.encode(train)
    first = schema["target"] if schema["target"] in cells else next(iter(cells))
    given = dict.fromkeys(cells, cells[first]) | {first: np.zeros_like(cells[first])}
    logits = {n: np.zeros((1 if n == first else coding.size(first), coding.size(n))) for n in cells}
    if bug == "started from the rows":
        logits |= {n: np.log(coding.counts(cells, first, n) + 0.01) for n in cells if n != first}
    sigma = _sigma(epsilon, delta, 1 if bug == "one step accounted" else _STEPS)
    sigma *= {"no noise": 0, "noise over the batch": 1 / (_RATE * len(train))}.get(bug, 1)
    for _step in range(_STEPS):
        batch = np.flatnonzero(rng.random(len(train)) < _RATE)
        gradients = {}
        for name, layer in logits.items():
            gradients[name] = _softmax(layer)[given[name][batch]]
            gradients[name][np.arange(len(batch)), cells[name][batch]] -= 1
        squares = {name: np.square(part).sum(axis=1) for name, part in gradients.items()}
        for name, layer in logits.items():
            norms = np.sqrt(squares[name] if bug == "clipped by layer" else sum(squares.values()))
            factors = np.minimum(1, (math.inf if bug == "no clipping" else _CLIP) / (norms + 1e-9))
            total = np.zeros_like(layer)
            np.add.at(total, given[name][batch], gradients[name] * factors[:, None])
            if not (bug == "one layer left out" and name == first):
                total += rng.normal(0, sigma * _CLIP, total.shape)
            layer -= _LEARNING_RATE * total / (_CLIP * max(sigma, 1))
    classes = draw(_softmax(logits[first]), np.zeros(rows, dtype=np.intp), rng)
    drawn = {
        name: draw(_softmax(layer), classes, rng) for name, layer in logits.items() if name != first
    }
    return coding.decode(drawn | {first: classes}, rng), {"epsilon_spent": epsilon, "steps": _STEPS}


def _softmax(logits: Any) -> Any:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


@cache
def _sigma(epsilon: float, delta: float, steps: int) -> float:
    low, high = 0.3, 1e6
    for _ in range(40):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _spent(middle, delta, steps) > epsilon else (low, middle)
    return high


def _spent(sigma: float, delta: float, steps: int) -> float:
    """Returns the ε of these steps.

    It is the lesser of Rényi accounting for sampled steps, and zCDP with no credit for sampling.
    """
    rho, log = steps / (2 * sigma**2), math.log(1 / delta)
    bounds = [rho + 2 * math.sqrt(rho * log)]
    for order in _ORDERS:
        terms = [
            math.log(math.comb(order, k) * (1 - _RATE) ** (order - k))
            + k * math.log(_RATE)
            + k * (k - 1) / (2 * sigma**2)
            for k in range(order + 1)
        ]
        bounds.append((steps * np.logaddexp.reduce(terms) + log) / (order - 1))
    return float(min(bounds))
