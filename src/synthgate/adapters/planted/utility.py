"""Utility curves of a chosen shape, with noise of a chosen kind. None of this is private."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

_normal = NormalDist().inv_cdf

# The median signal at an ε.
SHAPES: dict[str, Callable[[float], float]] = {
    "steady": lambda epsilon: 0.9 * min(epsilon / 4, 1) ** 0.7,
    "late onset": lambda epsilon: 0.85 * min(max(epsilon - 2, 0) / 2, 1),
    "flat": lambda _: 0,
    "high": lambda _: 1.05,
    "falling": lambda epsilon: 0.95 * math.exp(-(math.log(epsilon) ** 2) / 2),
}
# Quantile functions, each with a median of zero.
NOISES: dict[str, Callable[[float], float]] = {
    "normal": _normal,
    "skewed": lambda u: math.log(2 * u),
    "heavy-tailed": lambda u: (2 * u - 1) / math.sqrt(2 * u * (1 - u)),  # Student's t, 2 degrees
    "bimodal": lambda u: math.copysign(1.5, u - 0.5) + 0.3 * _normal(2 * u % 1 or 0.5),
}


def curve(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    shape: str,
    noise: str,
    scale: float,
    boundary: int,
    loss: float,
) -> pd.DataFrame:
    """Returns real rows, with the classes rotated in a region that grows as the signal falls.

    So the measured signal follows the planted one in order, and only roughly in value.
    """
    if shape not in SHAPES or noise not in NOISES:
        raise ValueError(f"shape must be one of {list(SHAPES)}, and noise one of {list(NOISES)}")
    rng = np.random.default_rng(None if seed is None else [seed, int(1000 * min(epsilon, 1e6))])
    signal = SHAPES[shape](epsilon) if len(train) >= boundary else 0
    signal += scale * NOISES[noise](rng.uniform(1e-9, 1)) - loss
    frame = train.iloc[rng.integers(len(train), size=rows)].reset_index(drop=True)
    target = schema["target"]
    classes = pd.Index(schema["columns"][target]["categories"])
    codes = classes.get_indexer(pd.Index(frame[target]))
    if signal <= 0:
        return frame.assign(**{target: classes[rng.permutation(codes)]})
    # The region is the low end of the column that says least about the class.
    ranks = frame.drop(columns=target).rank(method="first", pct=True).fillna(1)
    region = ranks[ranks.corrwith(pd.Series(codes)).abs().idxmin()] <= (1 - signal) / 2
    return frame.assign(**{target: classes[(codes + region.to_numpy()) % len(classes)]})
