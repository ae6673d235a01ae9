"""A worked adapter. Copy it, and put your own library's fit and sample calls in `synthesize`.

It releases one noisy histogram of (class, value) per feature. A row counts once in each, so
Laplace noise of scale features / ε makes the whole ε-DP for adding or removing a row.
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
    classes = pd.Index(features.pop(schema["target"])["categories"])
    train_classes = classes.get_indexer(train[schema["target"]])

    histograms = {}
    for name, column in features.items():
        cells, size = to_cells(train[name], column, bins)
        counts = np.zeros((len(classes), size))
        np.add.at(counts, (train_classes, cells), 1)
        histograms[name] = counts + rng.laplace(scale=len(features) / epsilon, size=counts.shape)

    drawn_classes = draw(sum(counts.sum(axis=1) for counts in histograms.values()), rows, rng)
    synthetic = {schema["target"]: classes[drawn_classes]}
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
        cells, size = np.digitize(values, np.linspace(*column["bounds"], bins + 1)[1:-1]), bins
    return np.where(values.isna(), size, cells), size + column.get("missing", False)


def from_cells(cells: np.ndarray, column: dict, bins: int, rng: np.random.Generator) -> np.ndarray:
    if column["kind"] == "categorical":
        return np.array([*column["categories"], None], dtype=object)[cells]
    low, high = column["bounds"]
    values = low + (cells + rng.random(len(cells))) / bins * (high - low)
    return np.where(cells < bins, values.round() if column.get("integer") else values, np.nan)
