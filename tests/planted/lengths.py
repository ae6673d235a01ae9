"""Wraps the reference synthesizer, to test what tracing makes of a table's length."""

import math
from unittest.mock import patch

import numpy as np
from _synthgate_adapters import bayes_tree
from _synthgate_adapters.noise import secure_laplace


def synthesize(train, schema, *, way, epsilon, seed, unseeded=False, **settings):
    rng = np.random.default_rng(seed)
    is_constant = len(train.drop_duplicates()) == 1
    if way == "refuses long tables" and len(train) > 1000:
        return None, {"refused": "too long"}
    if way == "refuses short tables" and len(train) < 1000:
        return None, {"refused": "too short"}
    if way in ("counts", "counts and samples"):
        secure_laplace(np.array([len(train)]), 1 / (0.05 * epsilon))
    if way == "counts carelessly":
        secure_laplace(np.array([len(train)]), 1 / epsilon)
    if way in ("counts and samples", "counts a sample"):
        train = train[rng.random(len(train)) < 0.6]
    if way == "counts a sample":
        secure_laplace(np.array([len(train)]), 1 / (0.05 * epsilon))
    if way == "batches" and seed is not None:
        seed += math.ceil(len(train) / 512)
    settings |= {"epsilon": 0.95 * epsilon, "delta": 0, "seed": None if unseeded else seed}
    source = (lambda: rng.random) if way == "scores a random draw" else bayes_tree.fixed_uniform
    with patch.object(bayes_tree, "fixed_uniform", source):
        frame, _ = bayes_tree.synthesize(train, schema, **settings)
    if way == "leaks on long identical tables" and is_constant and len(train) > 1000:
        frame["marker"] = 1.5
    return frame, {"epsilon_spent": epsilon}
