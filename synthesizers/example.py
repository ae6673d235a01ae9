"""A worked adapter. Copy it, and put your own library's fit and sample calls in `synthesize`.

It releases one noisy histogram of (class, value) per feature. A row counts once in each, so
Laplace noise of scale features / ε makes the whole ε-DP for adding or removing a row. A numeric
target's bins serve as classes, and with no target the first column does.
"""

import numpy as np
import pandas as pd


def synthesize(
    train: pd.DataFrame,
    schema: dict,
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bins: int = 10,
) -> tuple[pd.DataFrame, dict]:
    rng = np.random.default_rng(seed)
    # Labels and bounds come from the schema. Reading them from `train` would leak.
    features = dict(schema["columns"])
    target = schema["target"] or next(iter(features))
    train_classes, classes = to_cells(train[target], features.pop(target), bins)

    histograms = {}
    for name, column in features.items():
        cells, size = to_cells(train[name], column, bins)
        counts = np.zeros((classes, size))
        np.add.at(counts, (train_classes, cells), 1)
        histograms[name] = counts + rng.laplace(scale=len(features) / epsilon, size=counts.shape)

    drawn_classes = draw(sum(counts.sum(axis=1) for counts in histograms.values()), rows, rng)
    synthetic = {target: from_cells(drawn_classes, schema["columns"][target], bins, rng)}
    for name, counts in histograms.items():
        cells = np.zeros(rows, dtype=int)
        for index, class_counts in enumerate(counts):
            members = drawn_classes == index
            cells[members] = draw(class_counts, members.sum(), rng)
        synthetic[name] = from_cells(cells, features[name], bins, rng)
    return pd.DataFrame(synthetic)[list(schema["columns"])], {"epsilon_spent": epsilon}


def draw(noisy_counts: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    weights = noisy_counts.clip(min=1e-9)
    return rng.choice(len(weights), size=size, p=weights / weights.sum())


def to_cells(values: pd.Series, column: dict, bins: int) -> tuple[np.ndarray, int]:
    """Each value's histogram cell, and the number of cells. Missing values get the last one."""
    if column["kind"] == "categorical":
        cells, size = pd.Index(column["categories"]).get_indexer(values), len(column["categories"])
    else:
        edges = edges_of(column, bins)
        cells, size = np.digitize(values, edges[1:-1]), len(edges) - 1
    return np.where(values.isna(), size, cells), size + column.get("missing", False)


def from_cells(cells: np.ndarray, column: dict, bins: int, rng: np.random.Generator) -> np.ndarray:
    if column["kind"] == "categorical":
        return np.array([*column["categories"], None], dtype=object)[cells]
    edges = edges_of(column, bins)
    if column.get("integer"):  # each whole number in a bin gets the same chance
        edges = np.append(np.ceil(edges[:-1]), edges[-1] + 1)
    values = np.interp(cells + rng.random(len(cells)), np.arange(len(edges)), edges)
    values = (np.floor(values) if column.get("integer") else values).clip(*column["bounds"])
    return np.where(cells < len(edges) - 1, values, np.nan)


def edges_of(column: dict, bins: int) -> np.ndarray:
    """The card's public edges, or else equal bins."""
    return np.array(column.get("edges") or np.linspace(*column["bounds"], bins + 1), dtype=float)
