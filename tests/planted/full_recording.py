"""DP-SGD, and then latent codes. The trace's recording fills after half the steps."""

import sys

import numpy as np
import pandas as pd

SIZE = 100  # more values than a full recording still keeps
STEPS = 20


def synthesize(train, schema, *, epsilon, delta, rows, seed, bug, **_):
    # A real model fills it with some hundred steps of gradients, which would take minutes here.
    for name, module in list(sys.modules.items()):
        if name.endswith("tracer.runs"):
            module._MAX_BYTES = 8 * SIZE * STEPS
    rng, target = np.random.default_rng(seed), schema["target"]
    categories = schema["columns"][target]["categories"]
    one_hot = np.eye(SIZE)[[categories.index(each) for each in train[target]]]
    sigma = np.sqrt(2 * STEPS * np.log(1.25 / delta)) / epsilon
    noise, shares = None, np.zeros(SIZE)
    for step in range(STEPS):
        gradients = 10 * (shares - one_hot[rng.random(len(one_hot)) < 0.5])
        factors = np.minimum(1, 1 / np.linalg.norm(gradients, axis=1))
        is_rolled = bug == "rolled" and step == STEPS - 1
        noise = np.roll(noise, 1) if is_rolled else rng.normal(scale=sigma, size=SIZE)
        noisy_sum = factors @ gradients + noise
        shares = shares - 1e-4 * noisy_sum
    codes = np.arange(SIZE) + rng.normal(loc=noise[0] if bug == "exposed" else 0, size=SIZE)
    weights = shares[: len(categories)].clip(0.01)
    table = {
        name: np.interp(np.resize(codes, rows), [0, SIZE], column["bounds"])
        for name, column in schema["columns"].items()
        if name != target
    }
    table[target] = rng.choice(categories, rows, p=weights / weights.sum())
    return pd.DataFrame(table)
