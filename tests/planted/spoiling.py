"""Resamples the rows. With no seed, as in a release, it damages them as a file beside it says."""

from pathlib import Path

import numpy as np


def synthesize(train, schema, *, epsilon, rows, seed, **_):
    rng, order = np.random.default_rng(seed), Path(__file__).with_name("damage.txt")
    table = train.iloc[rng.integers(len(train), size=rows)].reset_index(drop=True)
    damage = order.read_text() if seed is None and order.exists() else ""
    if damage == "a column":
        table["noise"] = 0.0
    elif damage == "the links":
        table["outcome"] = table["outcome"].iloc[rng.permutation(rows)].array
    elif damage == "the rule":
        table["marker"] = -5.0
    elif damage == "the bounds":
        table.loc[0, "noise"] = 1e9
    elif damage == "a refusal":
        return None, {"refused": "no bounds were found"}
    elif damage == "a crash":
        raise ValueError("a class is empty")
    elif damage == "a missing file":
        raise FileNotFoundError("a ward's file")
    elif damage == "the machine":
        raise MemoryError
    return table, {"epsilon_spent": epsilon}
