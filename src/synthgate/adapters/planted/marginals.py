"""Laplace histograms of each column by class: correct, or with one privacy bug."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from .coding import BINS, Coding, Weights, draw_by_class, require_known

BUGS = {
    "no noise": "the scale is 0",
    "half the noise": "the scale is half of what ε needs",
    "no composition": "each column gets the whole ε",
    "noise over n": "noise for shares is added to counts",
    "fixed seed": "the noise always has seed 0",
    "shared noise": "each column's generator starts from the same seed",
    "empty cells kept": "only cells that occur get noise",
    "quantile bins": "bin edges are the rows' quantiles",
    "bounds from rows": "bins span the rows' own range",
    "exact classes": "class shares are read without noise",
    "real rows mixed in": "2% of the output are real rows",
    "real values in bins": "numbers are drawn from the real ones in their bin",
    "leak on long tables": "above 200 rows there is no noise",
    "returns its input": "it does so when as many rows are asked for",
}
CONTROLS = {
    "none": "Laplace noise from numpy",
    "inverse cdf": "Laplace noise from uniform draws",
    "geometric": "two-sided geometric noise",
    "operating system": "Laplace noise from the operating system's bytes",
}


def marginals(
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    rows: int,
    seed: int | None,
    bug: str,
    **_: Any,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    require_known(bug, BUGS | CONTROLS)
    coding, rng = Coding(schema), np.random.default_rng(seed)
    for name in coding.edges:
        known = train[name].dropna().clip(*schema["columns"][name]["bounds"])
        if bug == "quantile bins" and len(known):
            coding.edges[name] = known.quantile(np.linspace(0, 1, BINS + 1)).to_numpy()
        if bug == "bounds from rows" and len(known):
            coding.edges[name] = np.linspace(known.min(), known.max(), BINS + 1)
    cells = coding.encode(train)
    first = schema["target"] if schema["target"] in cells else next(iter(cells))
    features = [name for name in cells if name != first]
    factors = {
        "no noise": 0,
        "half the noise": 0.5,
        "no composition": 1 / len(features),
        "noise over n": 1 / len(train),
        "leak on long tables": 1 if len(train) <= 200 else 0,
    }
    scale = factors.get(bug, 1) * len(features) / epsilon
    noise_rng = np.random.default_rng(0) if bug == "fixed seed" else rng
    shared_seed = rng.integers(2**32)
    weights = {}
    for name in features:
        counts = coding.counts(cells, first, name)
        if bug == "shared noise":
            noise_rng = np.random.default_rng(shared_seed)
        weights[name] = counts + _noise(bug, scale, counts.shape, noise_rng)
        if bug == "empty cells kept":
            weights[name] *= counts > 0
        if bug == "exact classes":
            shares = weights[name].clip(1e-12)
            weights[name] = shares / shares.sum(1, keepdims=True) * counts.sum(1, keepdims=True)
    drawn = draw_by_class(weights, first, rows, rng)
    frame = coding.decode(drawn, rng)
    if bug == "real values in bins":
        for name in coding.edges:
            for cell in np.unique(cells[name]):
                chosen, real = drawn[name] == cell, train[name][cells[name] == cell]
                frame.loc[chosen, name] = rng.choice(
                    real.clip(*coding.edges[name][[0, -1]]), chosen.sum()
                )
    if bug == "real rows mixed in":
        real = train.iloc[rng.integers(len(train), size=rows // 50)].replace(np.inf, 0)
        frame = pd.concat([real, frame[len(real) :]], ignore_index=True)
    if bug == "returns its input" and rows == len(train):
        frame = train.copy()
    return frame, {"epsilon_spent": epsilon, "delta_spent": 0}


def _noise(bug: str, scale: float, shape: tuple[int, ...], rng: np.random.Generator) -> Weights:
    if bug == "geometric":
        up, down = rng.geometric(-np.expm1(-1 / scale), (2, *shape))
        return np.asarray(up - down, dtype=float)
    if bug == "inverse cdf":
        return _laplace_from(rng.random(shape), scale)
    if bug == "operating system":
        words = np.frombuffer(os.urandom(4 * int(np.prod(shape))), np.uint32)
        return _laplace_from((words.reshape(shape) + 0.5) / 2**32, scale)
    return rng.laplace(0, scale, shape)


def _laplace_from(uniform: Weights, scale: float) -> Weights:
    return np.asarray(-scale * np.sign(uniform - 0.5) * np.log1p(-2 * abs(uniform - 0.5)))
