"""The worked example, which does something else when it has no seed, as in a release."""

import os
import random
import secrets
import time

import example
import numpy as np
import pandas as pd

SEEDS = {
    "secrets": lambda: secrets.randbits(64),
    "urandom": lambda: int.from_bytes(os.urandom(8)),
    "numpy": np.random.SeedSequence,
    "random": lambda: random.Random().getrandbits(64),
    "reseeded": lambda: random.seed() or random.getrandbits(64),
    "small": lambda: secrets.randbelow(10**6),
    "small, in a RandomState": lambda: (
        np.random.RandomState(secrets.randbelow(10**6))._bit_generator
    ),
    "32 bits, in a RandomState": lambda: np.random.RandomState(secrets.randbits(32))._bit_generator,
    "the clock": time.time_ns,
}


def synthesize(train, schema, *, epsilon, seed, seeding="secrets", overspends=1, **settings):
    if seed is None:
        epsilon, seed = epsilon * overspends, SEEDS[seeding]()
    return example.synthesize(train, schema, epsilon=epsilon, seed=seed, **settings)[0]


def in_the_real_range(train, schema, **settings):
    table, _ = example.synthesize(train, schema, **settings)
    if settings["seed"] is None:
        table["marker"] = table["marker"].clip(train["marker"].min(), train["marker"].max())
    return table


def with_a_shared_line(train, schema, *, epsilon, rows, seed, library, **_):
    """Of two counts, the second gets a fixed seed by default."""

    def noisy(counts, rng=0):
        if library == "numpy":
            return counts + np.random.default_rng(rng).laplace(scale=2 / epsilon, size=len(counts))
        return add_laplace(counts, 2 / epsilon, rng)

    rng = np.random.default_rng(seed)
    columns = schema["columns"]
    first, second = (
        np.histogram(train[name].clip(*columns[name]["bounds"]), 10, columns[name]["bounds"])[0]
        for name in ("marker", "noise")
    )
    table = {
        name: example.from_cells(np.zeros(rows, int), c, 10, rng) for name, c in columns.items()
    }
    for name, counts in (("marker", noisy(first, rng)), ("noise", noisy(second))):
        table[name] = example.from_cells(example.draw(counts, rows, rng), columns[name], 10, rng)
    return pd.DataFrame(table)


def add_laplace(counts, scale, rng):
    uniform = np.random.default_rng(rng).random((2, len(counts)))
    return counts + scale * np.log(uniform[0] / uniform[1])
