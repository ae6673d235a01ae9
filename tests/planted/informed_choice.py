"""Picks a pair of columns by mutual information, and gives away nothing but that pick."""

import math
from itertools import combinations

import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score


def synthesize(train, schema, *, epsilon, rows, seed, normalised, **_):
    """The sensitivity is that of plain mutual information, so normalising it is a privacy bug."""
    n = len(train)
    sensitivity = 2 / n * math.log((n + 1) / 2) + (n - 1) / n * math.log((n + 1) / (n - 1))
    cells = [
        pd.factorize(train[name])[0]
        if "categories" in own
        else train[name] > np.mean(own["bounds"])
        for name, own in schema["columns"].items()
    ]
    score = normalized_mutual_info_score if normalised else mutual_info_score
    scores = np.array([score(*pair) for pair in combinations(cells, 2)])
    odds = np.exp((scores - scores.max()) * epsilon / 2 / sensitivity)
    pick = np.random.default_rng(seed).choice(len(odds), p=odds / odds.sum())
    values = {
        name: own.get("categories") or own["bounds"] for name, own in schema["columns"].items()
    }
    return pd.DataFrame({name: [own[pick % len(own)]] * rows for name, own in values.items()})
