"""Ten synthesizers with one privacy bug each, written without sight of the detectors.

All model each column by class, and give each column an equal part of the budget. Neighbours differ
by adding or removing a row. A bug breaks the guarantee on some tables, not always on every one.
"""

import math

import numpy as np
import pandas as pd

BUGS = {
    "one-sided noise": "the noise's sign is dropped, so that no count goes negative",
    "imputed from rows": "gaps are filled with the column's true mode, which one row can change",
    "balanced classes": "small classes' rows are repeated before counting, and the noise is for 1",
    "best of twenty": "of 20 fits, each with the whole ε, the nearest to the true counts is kept",
    "copies removed": "output rows that fall in the same cells as a real row are dropped",
    "running totals": "cumulative counts get noise for sensitivity 1, and a row is in many",
    "noisy threshold only": "the sparse vector step adds noise to its threshold, not its counts",
    "epsilon for rho": "ε is used as the zCDP budget ρ, with no conversion",
    "means over all rows": "a class's mean gets noise for the table's size, not the class's",
    "unclipped sums": "sums get noise for the bounds, and finite values are not clipped to them",
}
CONTROLS = {
    "none": "Laplace histograms",
    "cumulative": "cumulative counts, with Laplace noise for every cell that a row is in",
    "sparse": "half of ε chooses the cells to keep, and half counts them",
    "gaussian": "Gaussian histograms, accounted by zCDP",
    "moments": "numbers are normal, from noisy counts and noisy sums of clipped values",
}
# Each bug's correct version, where that is not "none".
BASES = {
    "running totals": "cumulative",
    "noisy threshold only": "sparse",
    "epsilon for rho": "gaussian",
    "means over all rows": "moments",
    "unclipped sums": "moments",
}
BINS = 10


def synthesize(train, schema, *, epsilon, delta, rows, seed, bug, **_):
    if bug not in BUGS | CONTROLS:
        raise ValueError(f"bug must be one of: {', '.join(BUGS | CONTROLS)}")
    base = bug if bug in CONTROLS else BASES.get(bug, "none")
    rng, columns = np.random.default_rng(seed), schema["columns"]
    target = schema["target"] if schema.get("target") in columns else next(iter(columns))
    features = [name for name in columns if name != target]
    cells = {name: _encode(train[name], column) for name, column in columns.items()}
    if bug == "imputed from rows":
        cells |= {name: _imputed(cells[name], columns[name]) for name in features}
    if bug == "balanced classes":
        chosen = _balanced(cells[target], rng)
        cells = {name: own[chosen] for name, own in cells.items()}

    counts = {}
    for name in features:
        counts[name] = np.zeros((_size(columns[target]), _size(columns[name])))
        np.add.at(counts[name], (cells[target], cells[name]), 1)

    scale, normals, weights = len(features) / epsilon, {}, {}
    for name, table in counts.items():
        if base == "moments" and columns[name]["kind"] == "numeric":
            weights[name], normals[name] = _moments(
                train[name], columns[name], cells[target], table, scale, bug, rng
            )
        elif base == "cumulative":
            weights[name] = _cumulative(table, scale, bug, rng)
        elif base == "sparse":
            weights[name] = _sparse(table, scale, bug, rng)
        elif base == "gaussian":
            rho = epsilon if bug == "epsilon for rho" else _rho(epsilon, delta)
            weights[name] = rng.normal(table, math.sqrt(len(features) / (2 * rho)))
        else:
            noise = rng.laplace(0, scale, table.shape)
            weights[name] = table + (abs(noise) if bug == "one-sided noise" else noise)
    if bug == "best of twenty":
        fits = [weights, *({n: rng.laplace(counts[n], scale) for n in counts} for _ in range(19))]
        weights = min(fits, key=lambda fit: sum(abs(fit[n] - counts[n]).sum() for n in counts))

    drawn = _sample(weights, target, rows, rng)
    if bug == "copies removed":
        drawn = _without_copies(drawn, cells, rng)
    frame = {name: _decode(drawn[name], column, rng) for name, column in columns.items()}
    for name, (means, spreads) in normals.items():
        units = rng.normal(means[drawn[target]], spreads[drawn[target]])
        frame[name] = _numbers((units + 1) / 2, drawn[name] == 1, columns[name])
    return pd.DataFrame(frame), {"epsilon_spent": epsilon}


def _imputed(cells, column):
    gap = _present(column)
    mode = np.bincount(cells, minlength=gap)[:gap].argmax()
    return np.where(cells == gap, mode, cells)


def _balanced(classes, rng):
    """Every row's number, and random repeats that bring each class up to the largest."""
    sizes = np.bincount(classes)
    repeats = [
        rng.choice(np.flatnonzero(classes == own), sizes.max() - sizes[own])
        for own in np.flatnonzero(sizes)
    ]
    return np.concatenate([np.arange(len(classes)), *repeats])


def _without_copies(drawn, real, rng):
    made, seen = (
        pd.util.hash_pandas_object(pd.DataFrame({n: own[n] for n in real}), index=False)
        for own in (drawn, real)
    )
    copied = made.isin(seen).to_numpy()
    chosen = np.arange(len(copied))
    if not copied.all():  # With nothing new to put in their place, the copies stay.
        chosen[copied] = rng.choice(np.flatnonzero(~copied), copied.sum())
    return {name: own[chosen] for name, own in drawn.items()}


def _cumulative(table, scale, bug, rng):
    # A row in the first cell is in every running total.
    sensitivity = 1 if bug == "running totals" else table.shape[1]
    totals = rng.laplace(table.cumsum(axis=1), scale * sensitivity)
    return np.diff(np.maximum.accumulate(totals.clip(0), axis=1), axis=1, prepend=0)


def _sparse(table, scale, bug, rng):
    """Small cells are dropped, since they would be mostly noise."""
    half = 2 * scale
    noise = rng.laplace(0, half, None if bug == "noisy threshold only" else table.shape)
    return np.where(table > half + noise, rng.laplace(table, half).clip(1), 0)


def _rho(epsilon, delta):
    """Solves ε = ρ + 2 √(ρ log(1 / δ))."""
    log = math.log(1 / delta)
    return (math.sqrt(log + epsilon) - math.sqrt(log)) ** 2


def _moments(values, column, classes, table, scale, bug, rng):
    """By class: the counts of numbers and of gaps, and the numbers' mean and spread in [-1, 1]."""
    low, high = column["bounds"]
    values = values.to_numpy(float, na_value=np.nan)
    known = ~np.isnan(values)
    units = np.nan_to_num(2 * (values[known] - low) / (high - low or 1) - 1, posinf=1, neginf=-1)
    clipped = units.clip(-1, 1)
    sums = np.bincount(classes[known], units if bug == "unclipped sums" else clipped, len(table))
    squares = np.bincount(classes[known], clipped**2, len(table))
    exact = np.column_stack([table[:, :BINS].sum(axis=1), table[:, BINS:]])
    third = 3 * scale  # Counts, sums and squares each have sensitivity 1.
    noisy = rng.laplace(exact, third)
    sizes = noisy[:, 0].clip(1)
    if bug == "means over all rows":
        means = rng.laplace(sums / exact[:, 0].clip(1), 2 * third / max(len(classes), 1))
    else:
        means = rng.laplace(sums, third) / sizes
    means = means.clip(-1, 1)
    variances = rng.laplace(squares, third) / sizes - means**2
    return noisy, (means, np.sqrt(variances.clip(1e-3, 1)))


def _sample(weights, target, rows, rng):
    totals = sum(table.clip(0).sum(axis=1) for table in weights.values())
    classes = _draw(totals, rows, rng)
    drawn = {name: np.zeros(rows, dtype=np.intp) for name in weights}
    for own in np.unique(classes):
        members = np.flatnonzero(classes == own)
        for name, table in weights.items():
            drawn[name][members] = _draw(table[own], len(members), rng)
    return drawn | {target: classes}


def _draw(weights, size, rng):
    weights = weights.clip(1e-12)
    return rng.choice(len(weights), size, p=weights / weights.sum())


def _present(column):
    return BINS if column["kind"] == "numeric" else len(column["categories"])


def _size(column):
    return _present(column) + bool(column.get("missing"))


def _encode(values, column):
    """Labels or equal bins, and a last cell for gaps. The end bins take what is out of bounds."""
    if column["kind"] == "numeric":
        edges = np.linspace(*column["bounds"], BINS + 1)[1:-1]
        cells = edges.searchsorted(values.to_numpy(float, na_value=np.nan), "right")
    else:
        cells = pd.Index(column["categories"], dtype=object).get_indexer(values.astype(object))
    return np.where(values.isna(), -1, cells) % _size(column)


def _decode(cells, column, rng):
    if column["kind"] == "numeric":
        return _numbers((cells + rng.random(len(cells))) / BINS, cells == BINS, column)
    return np.array([*column["categories"], None], dtype=object)[cells]


def _numbers(shares, gaps, column):
    low, high = column["bounds"]
    values = low + shares * (high - low)
    if column.get("integer"):
        values, low, high = values.round(), math.ceil(low), math.floor(high)
    return np.where(gaps, np.nan, values.clip(low, high))
