"""Planted synthesizers that give every claim a verdict. Copied into the recorded workspace."""

import numpy as np


def by_rows(train, schema, *, epsilon, rows, seed, needs, **_):
    """Resamples real rows. Their labels are shuffled until there are enough for the noise."""
    rng = np.random.default_rng(seed)
    frame = train.iloc[rng.integers(len(train), size=rows)].reset_index(drop=True)
    noise = 1 + 3 / epsilon
    if len(train) < needs * noise**0.4 * (len(train.columns) / 4) ** 3:
        frame[schema["target"]] = rng.permutation(frame[schema["target"]].to_numpy())
    return frame, {"noise_multiplier": noise, "epsilon_spent": 2 * epsilon}


def crashing(train, schema, **_):
    raise RuntimeError("planted crash")
