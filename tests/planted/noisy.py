"""One histogram, made private in many ways, to test what tracing recognises."""

import os
import random
from operator import add

import numpy as np
import pandas as pd


def geometric_noise(counts, epsilon):
    draw = random.SystemRandom().expovariate
    return np.array([count + int(draw(epsilon)) - int(draw(epsilon)) for count in counts])


def by_torch(counts, scale, sampling=False):
    import torch

    counts = counts + 99 * sampling * torch.rand(len(counts)).numpy()
    noise = torch.distributions.Laplace(0.0, scale).sample((len(counts),))
    return (torch.tensor(counts) + noise).numpy()


def by_jax(counts, scale, rng):
    import jax

    key = jax.random.key(int(rng.integers(2**31)))
    return jax.numpy.array(counts) + jax.random.laplace(key, counts.shape) * scale


def by_scipy(counts, scale):
    from scipy.stats import laplace

    return counts + laplace.rvs(scale=scale, size=len(counts))


def two_sided(draw, parameter, size):
    return draw(parameter, size) - draw(parameter, size)


def thinned(counts, rng):
    return counts * rng.beta(50, 1)


def in_place(counts, scale, rng):
    counts += scale * rng.laplace(size=len(counts))
    return counts


WAYS = {
    "global": lambda c, b, rng: c + np.random.laplace(0, b, len(c)),
    "random state": lambda c, b, rng: c - np.random.RandomState().laplace(scale=b, size=len(c)),
    "around": lambda c, b, rng: rng.laplace(c, b),
    "logistic": lambda c, b, rng: rng.logistic(c, b),
    "one by one": lambda c, b, rng: [count + rng.laplace(0, b) for count in c.tolist()],
    "around each": lambda c, b, rng: [rng.laplace(count, b) for count in c],
    "zipped": lambda c, b, rng: [x + n for x, n in zip(c, rng.laplace(0, b, len(c)), strict=True)],
    "gathered": lambda c, b, rng: c + np.array([rng.laplace(0, b) for _ in c]),
    "rounded": lambda c, b, rng: c + np.round(rng.laplace(0, b, len(c))).astype(int),
    "pandas": lambda c, b, rng: pd.Series(c) + rng.laplace(0, b, len(c)),
    "in place": in_place,
    "jax": by_jax,
    "listed": lambda c, b, rng: list(map(add, c, rng.laplace(0, b, len(c)).tolist())),
    "batches": lambda c, b, rng: by_torch(c, b, sampling=True),
    "converted": lambda c, b, rng: [count + float(rng.laplace(0, b)) for count in c],
    "copied": lambda c, b, rng: (
        c + np.concatenate([rng.laplace(0, b, len(c)), []]).view(np.ndarray)
    ),
    "gumbel values": lambda c, b, rng: c + rng.gumbel(0, b, len(c)),
    "unseeded sample": lambda c, b, rng: rng.laplace(c + random.SystemRandom().random(), b),
    "unless constant": lambda c, b, rng: rng.laplace(c, b) * (c > 0 if (c > 0).sum() == 1 else 1),
    "scipy": lambda c, b, rng: by_scipy(c, b),
    "torch": lambda c, b, rng: by_torch(c, b),
    "named": lambda c, b, rng: geometric_noise(c, 1 / b),
    "geometric": lambda c, b, rng: c + two_sided(rng.geometric, 1 - np.exp(-1 / b), len(c)),
    "exponentials": lambda c, b, rng: c + two_sided(rng.exponential, b, len(c)),
    "thinned": lambda c, b, rng: rng.laplace(thinned(c, rng), b),
    "jump": lambda c, b, rng: rng.laplace(c + 5 * (c > 277), b),
    "sampled": lambda c, b, rng: rng.laplace(c, b),
    "one draw for all": lambda c, b, rng: c + rng.laplace(0, b),
    "repeated": lambda c, b, rng: c + np.repeat(rng.laplace(0, b, 1), len(c)),
    "one-sided": lambda c, b, rng: c + abs(rng.laplace(0, b, len(c))),
    "clipped": lambda c, b, rng: c + rng.laplace(0, b, len(c)).clip(-b, b),
    "seeded by rows": lambda c, b, rng: np.random.default_rng(int(c[0])).laplace(c, b),
    "scaled by rows": lambda c, b, rng: rng.laplace(c, b * (1 + c.max() / c.sum())),
}


def synthesize(train, schema, *, epsilon, rows, seed, way, share=1, **_):
    """Only the target depends on the rows."""
    rng, target = np.random.default_rng(seed), schema["target"]
    labels = schema["columns"][target]["categories"]
    if way == "sampled":
        train = train[np.random.random(len(train)) < 0.2]
    counts = np.array([(train[target] == label).sum() for label in labels], dtype=float)
    weights = np.array(WAYS[way](counts, share / epsilon, rng), dtype=float).clip(1e-9)
    columns = {n: (c.get("categories") or c["bounds"])[0] for n, c in schema["columns"].items()}
    columns[target] = rng.choice(labels, rows, p=weights / weights.sum())
    return pd.DataFrame(columns), {"epsilon_spent": epsilon, "process": os.getpid()}
