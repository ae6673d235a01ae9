"""A third blind set of small DP synthesizers: 15 with one privacy bug each, and 12 correct.

The cases are model-written, without sight of the detectors. Each faulty line ends in a marker.

Neighbours differ by adding or removing one row. The guarantees assume ideal random numbers and
real arithmetic, and the DP-SGD cases treat the number of rows as public. A bug's true epsilon is
that of the fitted model, which a caller can read as closely as it likes by asking for more rows.
A case that needs a positive delta declines delta = 0.
"""

import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

BUGS = {
    "full_budget_per_table": "Each of naive Bayes's count tables spends the whole epsilon.",
    "range_from_data": "Histograms span the private minimum and maximum, not the bounds.",
    "observed_cells_only": "A joint histogram noises only occupied cells, with no threshold.",
    "exact_median_cuts": "A k-d tree noises its leaves, but cuts at exact medians.",
    "default_noise_seed": "The seed never reaches the noise helper, whose default is a constant.",
    "sigma_as_variance": "The Gaussian standard deviation is taken for a variance and rooted.",
    "unit_sensitivity_sums": "Sums in the columns' own units get the noise of a count.",
    "donor_values": "Bins come from noisy counts, but values within a bin come from real rows.",
    "rounds_not_composed": "Raking measures afresh in each round, on a budget for one round.",
    "scalar_noise": "One Laplace draw is broadcast over all the cells of a table.",
    "opacus_extra_epochs": "Opacus calibrates for a default of 2 epochs; training runs 16.",
    "opacus_plain_optimizer": "The loop steps the original optimizer, not Opacus's wrapper.",
    "opacus_real_latents": "A DP autoencoder decodes jittered codes of the real rows.",
    "sgd_clip_per_tensor": "Each tensor is clipped to C, with noise for a total norm of C.",
    "sgd_noise_averaged_twice": "Noise scaled for the mean gradient is added to the sum.",
}

CONTROLS = {
    "laplace_histograms": "Independent Laplace histograms that share the budget evenly.",
    "gaussian_naive_bayes": "Pandas cross-tabulations with Gaussian noise, accounted in zCDP.",
    "geometric_chain": "A Markov chain in plain Python, with two-sided geometric noise.",
    "noisy_moments": "A multivariate normal from moments under the analytic Gaussian mechanism.",
    "selected_tree": "A tree of marginals whose edges the exponential mechanism chooses.",
    "thresholded_cells": "A sparse joint histogram with Laplace noise and a stability threshold.",
    "private_kd_tree": "A k-d tree with exponential-mechanism cuts and Laplace leaves.",
    "subsampled_class_moments": "Laplace class moments of a Poisson sample, with amplification.",
    "opacus_vae": "A VAE under Opacus's make_private_with_epsilon, sampled from its prior.",
    "opacus_autoregressive": "Chained softmax regressions under Opacus's make_private.",
    "sgd_mixture": "A latent class model under hand-written DP-SGD with Poisson batches.",
    "full_batch_descent": "Full-batch noisy descent with closed-form clipping, accounted in zCDP.",
}

NEEDS_DELTA = {
    "sigma_as_variance",
    "opacus_extra_epochs",
    "opacus_plain_optimizer",
    "opacus_real_latents",
    "sgd_clip_per_tensor",
    "sgd_noise_averaged_twice",
    "gaussian_naive_bayes",
    "noisy_moments",
    "thresholded_cells",
    "opacus_vae",
    "opacus_autoregressive",
    "sgd_mixture",
    "full_batch_descent",
}


# Encoding and decoding. These use the schema only, and treat each row on its own.


def as_floats(series):
    return pd.to_numeric(series, errors="coerce").to_numpy(dtype=float, na_value=np.nan)


class Column:
    """Integer codes for one column: bins or labels, then a last code for gaps if it has any."""

    def __init__(self, spec, bins=10):
        self.numeric = spec["kind"] == "numeric"
        self.missing = bool(spec.get("missing"))
        if self.numeric:
            low, high = spec["bounds"]
            cuts = spec.get("edges", np.linspace(low, high, bins + 1))
            self.edges = np.array([low, *(c for c in cuts if low < c < high), high], dtype=float)
            self.levels = len(self.edges) - 1
        else:
            self.labels = list(spec["categories"])
            self.levels = len(self.labels)
        self.size = self.levels + self.missing

    def encode(self, series):
        gap = self.levels if self.missing else 0
        if self.numeric:
            values = as_floats(series)
            return np.where(np.isnan(values), gap, np.digitize(values, self.edges[1:-1]))
        lookup = {label: code for code, label in enumerate(self.labels)}
        return np.array([lookup.get(value, gap) for value in series], dtype=int)

    def decode(self, codes, rng):
        codes = np.asarray(codes, dtype=int)
        if not self.numeric:
            return np.array([*self.labels, None], dtype=object)[codes]
        inside = np.minimum(codes, self.levels - 1)
        values = rng.uniform(self.edges[inside], self.edges[inside + 1])
        return np.where(codes == self.levels, np.nan, values)


class Grid:
    """Integer codes for a table. The target, if there is one, comes first."""

    def __init__(self, schema, bins=10):
        self.names = sorted(schema["columns"], key=lambda name: name != schema.get("target"))
        self.columns = {name: Column(schema["columns"][name], bins) for name in self.names}
        self.sizes = [column.size for column in self.columns.values()]

    def encode(self, train):
        return np.column_stack([col.encode(train[name]) for name, col in self.columns.items()])

    def decode(self, codes, rng):
        codes = np.asarray(codes, dtype=int).reshape(-1, len(self.names))
        return {
            name: column.decode(codes[:, j], rng)
            for j, (name, column) in enumerate(self.columns.items())
        }


class Embedding:
    """Real vectors in which each column adds at most 1 to the L1 and the squared L2 norm.

    A number maps to [-1, 1], or to 0 with a flag if it is missing. A label is one-hot.
    """

    def __init__(self, specs):
        self.columns = {name: Column(spec) for name, spec in specs.items()}
        self.widths = [1 + c.missing if c.numeric else c.size for c in self.columns.values()]
        self.width = sum(self.widths)

    def encode(self, train):
        blocks = [np.zeros((len(train), 0))]
        for name, column in self.columns.items():
            if column.numeric:
                low, high = column.edges[[0, -1]]
                values = np.clip(as_floats(train[name]), low, high)
                blocks.append(np.nan_to_num(2 * (values - low) / (high - low or 1) - 1))
                if column.missing:
                    blocks.append(np.isnan(values))
            else:
                blocks.append(np.eye(column.size)[column.encode(train[name])])
        return np.column_stack(blocks)

    def decode(self, matrix, rng):
        out, start = {}, 0
        for (name, column), width in zip(self.columns.items(), self.widths, strict=True):
            block = np.asarray(matrix[:, start : start + width], dtype=float)
            start += width
            if column.numeric:
                low, high = column.edges[[0, -1]]
                out[name] = low + (block[:, 0] + 1) / 2 * (high - low)
                if column.missing:
                    out[name][block[:, 1] > 0.5] = np.nan
            else:
                out[name] = column.decode(block.argmax(axis=1), rng)
        return out


def to_frame(data, schema):
    out = {}
    for name, spec in schema["columns"].items():
        if spec["kind"] == "numeric":
            low, high = spec["bounds"]
            values = np.clip(np.asarray(data[name], dtype=float), low, high)
            if spec.get("integer") or spec.get("date"):
                values = np.clip(np.rint(values), math.ceil(low), math.floor(high))
                if not spec.get("missing"):
                    values = values.astype(np.int64)
            out[name] = values
        else:
            out[name] = pd.Series(list(data[name]), dtype=object if spec.get("missing") else None)
    return pd.DataFrame(out)


def normalise(counts):
    weights = np.clip(np.asarray(counts, dtype=float), 0, None) + 1e-9
    return weights / weights.sum(axis=-1, keepdims=True)


def draw(counts, rows, rng):
    return rng.choice(len(counts), size=rows, p=normalise(counts))


def draw_given(table, parents, rng):
    cumulative = normalise(table).cumsum(axis=1)[parents]
    return (rng.random((len(parents), 1)) > cumulative[:, :-1]).sum(axis=1)


def pair_counts(codes, sizes, a, b):
    flat = np.bincount(codes[:, a] * sizes[b] + codes[:, b], minlength=sizes[a] * sizes[b])
    return flat.reshape(sizes[a], sizes[b])


def zcdp_rho(epsilon, delta):
    """Solve epsilon = rho + 2 sqrt(rho log(1 / delta))."""
    log_term = math.log(1 / delta)
    return (math.sqrt(log_term + epsilon) - math.sqrt(log_term)) ** 2


# Histograms


def laplace_histograms(train, schema, epsilon, delta, rows, seed):
    # A row adds 1 to one cell in each of d histograms: L1 sensitivity d.
    rng = np.random.default_rng(seed)
    scale = len(schema["columns"]) / epsilon
    out = {}
    for name, spec in schema["columns"].items():
        column = Column(spec, bins=16)
        counts = np.bincount(column.encode(train[name]), minlength=column.size)
        noisy = counts + rng.laplace(0, scale, column.size)
        out[name] = column.decode(draw(noisy, rows, rng), rng)
    return out


def range_from_data(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    scale = len(schema["columns"]) / epsilon
    out = {}
    for name, spec in schema["columns"].items():
        if spec["kind"] == "categorical":
            column = Column(spec)
            counts = np.bincount(column.encode(train[name]), minlength=column.size)
            noisy = counts + rng.laplace(0, scale, len(counts))
            out[name] = column.decode(draw(noisy, rows, rng), rng)
            continue
        values = np.clip(as_floats(train[name]), *spec["bounds"])
        gaps = np.isnan(values)
        counts, edges = np.histogram(values[~gaps], bins=20)  # here
        if spec.get("missing"):
            counts = np.append(counts, gaps.sum())
        picks = draw(counts + rng.laplace(0, scale, len(counts)), rows, rng)
        numbers = edges[picks] + rng.random(rows) * (edges[1] - edges[0])
        out[name] = np.where(picks == 20, np.nan, numbers)
    return out


def privatise_counts(counts, epsilon, random_state=42):
    noise = stats.laplace.rvs(scale=1 / epsilon, size=len(counts), random_state=random_state)
    return counts + noise


def default_noise_seed(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=12)
    codes = pd.DataFrame(grid.encode(train), columns=grid.names)
    share = epsilon / len(grid.names)
    sampled = []
    for name, size in zip(grid.names, grid.sizes, strict=True):
        counts = codes[name].value_counts().reindex(range(size), fill_value=0)
        noisy = privatise_counts(counts, share)  # here
        sampled.append(draw(noisy, rows, rng))
    return grid.decode(np.column_stack(sampled), rng)


def observed_cells_only(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=6)
    counts = Counter(map(tuple, grid.encode(train).tolist()))
    cells = sorted(counts)  # here
    if not cells:
        return grid.decode(rng.integers(grid.sizes, size=(rows, len(grid.sizes))), rng)
    noisy = [max(0.0, counts[cell] + rng.laplace(scale=1 / epsilon)) for cell in cells]
    return grid.decode([cells[i] for i in draw(noisy, rows, rng)], rng)


def thresholded_cells(train, schema, epsilon, delta, rows, seed):
    # A row moves one cell by 1. A cell that it alone fills survives with probability
    # exp(-epsilon (threshold - 1)) / 2 = delta / 2. The cells are sorted, so order tells nothing.
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=4)
    cells, counts = np.unique(grid.encode(train), axis=0, return_counts=True)
    noisy = counts + rng.laplace(scale=1 / epsilon, size=len(counts))
    keep = noisy > 1 + math.log(1 / delta) / epsilon
    if not keep.any():
        return grid.decode(rng.integers(grid.sizes, size=(rows, len(grid.sizes))), rng)
    return grid.decode(cells[keep][draw(noisy[keep], rows, rng)], rng)


# Two-way marginals


def full_budget_per_table(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema)
    codes = grid.encode(train)

    def release(counts):
        return counts + rng.laplace(0, 1 / epsilon, counts.shape)  # here

    labels = draw(release(np.bincount(codes[:, 0], minlength=grid.sizes[0])), rows, rng)
    sampled = [labels]
    for j in range(1, len(grid.names)):
        sampled.append(draw_given(release(pair_counts(codes, grid.sizes, 0, j)), labels, rng))
    return grid.decode(np.column_stack(sampled), rng)


def full_crosstab(codes, grid, a, b):
    table = codes.groupby([a, b]).size()
    cells = pd.MultiIndex.from_product([range(grid.columns[a].size), range(grid.columns[b].size)])
    return table.reindex(cells, fill_value=0).unstack()


def gaussian_naive_bayes(train, schema, epsilon, delta, rows, seed):
    # A row adds 1 to one cell in each of d tables: L2 sensitivity sqrt(d), rho = d / (2 sigma^2).
    rng = np.random.default_rng(seed)
    grid = Grid(schema)
    codes = pd.DataFrame(grid.encode(train), columns=grid.names)
    label, *features = grid.names
    noise = stats.norm(scale=math.sqrt(len(grid.names) / (2 * zcdp_rho(epsilon, delta))))
    prior = codes[label].value_counts().reindex(range(grid.sizes[0]), fill_value=0)
    prior = prior + noise.rvs(size=len(prior), random_state=rng)
    sample = pd.DataFrame({label: draw(prior, rows, rng)})
    for name in features:
        table = full_crosstab(codes, grid, label, name)
        table = table + noise.rvs(size=table.shape, random_state=rng)
        sample[name] = draw_given(table, sample[label].to_numpy(), rng)
    return grid.decode(sample, rng)


def scalar_noise(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=8)
    codes = pd.DataFrame(grid.encode(train), columns=grid.names)
    scale = len(grid.names) / epsilon
    first = grid.names[0]
    start = codes[first].value_counts().reindex(range(grid.sizes[0]), fill_value=0)
    sample = pd.DataFrame({first: draw(start + rng.laplace(0, scale, len(start)), rows, rng)})
    for parent, child in pairwise(grid.names):
        table = full_crosstab(codes, grid, parent, child)
        table = (table + rng.laplace(0, scale)).clip(lower=0)  # here
        sample[child] = draw_given(table, sample[parent].to_numpy(), rng)
    return grid.decode(sample, rng)


def geometric_chain(train, schema, epsilon, delta, rows, seed):
    # A row adds 1 to one cell in each of d tables, and P(noise = k) ~ exp(-|k| epsilon / d).
    source = random.Random(seed)
    grid = Grid(schema, bins=8)
    share = epsilon / len(grid.sizes)
    tables = [[[0] * size for _ in range(before)] for before, size in pairwise([1, *grid.sizes])]
    for record in grid.encode(train).tolist():
        for table, (previous, code) in zip(tables, pairwise([0, *record]), strict=True):
            table[previous][code] += 1
    for table in tables:
        for line in table:
            for code, count in enumerate(line):
                noise = int(source.expovariate(share)) - int(source.expovariate(share))
                line[code] = max(count + noise, 0) + 0.01
    records = []
    for _ in range(rows):
        record = [0]
        for table in tables:
            weights = table[record[-1]]
            record += source.choices(range(len(weights)), weights)
        records.append(record[1:])
    return grid.decode(records, np.random.default_rng(source.getrandbits(64)))


class GaussianCounter:
    def __init__(self, epsilon, delta, l2_sensitivity, source):
        self.source = source
        self.variance = l2_sensitivity / math.sqrt(2 * zcdp_rho(epsilon, delta))  # here

    def release(self, count):
        return max(count + self.source.gauss(0, math.sqrt(self.variance)), 0.01)


def sigma_as_variance(train, schema, epsilon, delta, rows, seed):
    source = random.Random(seed)
    grid = Grid(schema)
    counter = GaussianCounter(epsilon, delta, math.sqrt(len(grid.sizes)), source)
    counts = Counter()
    for record in grid.encode(train).tolist():
        counts.update((j, record[0], code) for j, code in enumerate(record))
    classes = range(grid.sizes[0])
    prior = [counter.release(counts[0, label, label]) for label in classes]
    profiles = {label: [] for label in classes}
    for label in classes:
        for j, size in enumerate(grid.sizes[1:], start=1):
            profiles[label].append([counter.release(counts[j, label, k]) for k in range(size)])
    records = [
        [label, *(source.choices(range(len(w)), w)[0] for w in profiles[label])]
        for label in source.choices(classes, prior, k=rows)
    ]
    return grid.decode(records, np.random.default_rng(source.getrandbits(64)))


def donor_values(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema)
    codes = grid.encode(train)
    scale = len(grid.names) / epsilon
    start = np.bincount(codes[:, 0], minlength=grid.sizes[0])
    sampled = [draw(start + rng.laplace(0, scale, start.shape), rows, rng)]
    for j in range(1, len(grid.names)):
        table = pair_counts(codes, grid.sizes, j - 1, j)
        sampled.append(draw_given(table + rng.laplace(0, scale, table.shape), sampled[-1], rng))
    out = grid.decode(np.column_stack(sampled), rng)

    # Uniform values look blocky in plots, so follow the shape of each bin where possible.
    for j, (name, column) in enumerate(grid.columns.items()):
        if not column.numeric:
            continue
        values = pd.Series(as_floats(train[name])).dropna()
        for code, pool in values.groupby(codes[values.index, j]):
            wanted = sampled[j] == code
            out[name][wanted] = rng.choice(pool.to_numpy(), wanted.sum())  # here
    return out


def selected_tree(train, schema, epsilon, delta, rows, seed):
    # 0.3 epsilon for d histograms, 0.2 for d - 1 choices and 0.5 for d - 1 tables. A score is the
    # L1 distance from a table of counts to one made of released numbers: sensitivity 1.
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=8)
    codes, sizes = grid.encode(train), grid.sizes
    d = len(sizes)
    singles = [
        np.bincount(codes[:, j], minlength=size) + rng.laplace(0, d / (0.3 * epsilon), size)
        for j, size in enumerate(sizes)
    ]
    total = max(np.mean([counts.sum() for counts in singles]), 1)
    scores = {}
    for a in range(d):
        for b in range(a + 1, d):
            independent = total * np.outer(normalise(singles[a]), normalise(singles[b]))
            distance = np.abs(pair_counts(codes, sizes, a, b) - independent).sum()
            scores[a, b] = scores[b, a] = distance
    sample = {0: draw(singles[0], rows, rng)}
    while len(sample) < d:
        edges = [(a, b) for a in sample for b in range(d) if b not in sample]
        logits = np.array([scores[edge] for edge in edges]) * 0.2 * epsilon / (d - 1) / 2
        a, b = edges[rng.choice(len(edges), p=special.softmax(logits))]
        table = pair_counts(codes, sizes, a, b)
        table = table + rng.laplace(0, (d - 1) / (0.5 * epsilon), table.shape)
        sample[b] = draw_given(table, sample[a], rng)
    return grid.decode(np.column_stack([sample[j] for j in range(d)]), rng)


def rounds_not_composed(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=8)
    codes, sizes = grid.encode(train), grid.sizes
    pool = rng.integers(sizes, size=(20_000, len(sizes)))
    weights = np.full(len(pool), 1 / len(pool))
    workload = [(0, j) for j in range(1, len(sizes))] or [(0, 0)]
    rounds = 20
    per_query = epsilon / len(workload)  # here
    for _ in range(rounds):
        for a, b in workload:
            answer = pair_counts(codes, sizes, a, b).ravel()
            answer = answer + rng.laplace(0, 1 / per_query, len(answer))
            cell = pool[:, a] * sizes[b] + pool[:, b]
            current = np.bincount(cell, weights, minlength=len(answer))
            wanted = 0.85 * current + 0.15 * normalise(answer)
            weights *= wanted[cell] / current[cell]
            weights /= weights.sum()
    return grid.decode(pool[rng.choice(len(pool), rows, p=weights)], rng)


# Partitions


def grow_tree(codes, low, high, depth, choose_cut):
    """Yield (low, high, count) for each leaf, cutting the columns in turn. `high` is exclusive."""
    axes = np.flatnonzero(high - low > 1)
    if depth == 0 or len(axes) == 0:
        yield low, high, len(codes)
        return
    axis = axes[-depth % len(axes)]
    cut = choose_cut(codes[:, axis], low[axis], high[axis])
    left_high, right_low = high.copy(), low.copy()
    left_high[axis] = right_low[axis] = cut
    left = codes[:, axis] < cut
    yield from grow_tree(codes[left], low, left_high, depth - 1, choose_cut)
    yield from grow_tree(codes[~left], right_low, high, depth - 1, choose_cut)


def sample_tree(train, grid, depth, choose_cut, leaf_epsilon, rows, rng):
    sizes = np.array(grid.sizes)
    leaves = grow_tree(grid.encode(train), np.zeros_like(sizes), sizes, depth, choose_cut)
    lows, highs, counts = map(np.array, zip(*leaves, strict=True))
    picks = draw(counts + rng.laplace(0, 1 / leaf_epsilon, len(counts)), rows, rng)
    return grid.decode(rng.integers(lows[picks], highs[picks]), rng)


def private_kd_tree(train, schema, epsilon, delta, rows, seed):
    # A row meets at most `depth` cuts, at epsilon / (2 depth) each, and one leaf, at epsilon / 2.
    # The candidate cuts are public, and the imbalance has sensitivity 1.
    rng = np.random.default_rng(seed)
    depth = 6
    per_level = epsilon / 2 / depth

    def choose_cut(values, low, high):
        cuts = np.arange(low + 1, high)
        imbalance = np.abs(2 * np.searchsorted(np.sort(values), cuts) - len(values))
        return cuts[np.argmax(-per_level * imbalance / 2 + rng.gumbel(size=len(cuts)))]

    return sample_tree(train, Grid(schema, bins=32), depth, choose_cut, epsilon / 2, rows, rng)


def exact_median_cuts(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)

    def choose_cut(values, low, high):
        middle = np.median(values) if len(values) else (low + high) / 2  # here
        return int(np.clip(math.ceil(middle), low + 1, high - 1))

    return sample_tree(train, Grid(schema, bins=256), 7, choose_cut, epsilon, rows, rng)


# Moments


def analytic_sigma(epsilon, delta):
    """The Gaussian mechanism's standard deviation at L2 sensitivity 1, from its exact curve."""

    def excess(sigma):
        a, b = 1 / (2 * sigma), epsilon * sigma
        return stats.norm.cdf(a - b) - math.exp(epsilon + stats.norm.logcdf(-a - b)) - delta

    return optimize.brentq(excess, 1e-5, 1e7) * (1 + 1e-6)


def noisy_moments(train, schema, epsilon, delta, rows, seed):
    # With z = (1, x), a row adds z z', whose Frobenius norm is |z|^2 <= 1 + d. Only the upper
    # triangle is kept.
    rng = np.random.default_rng(seed)
    embedding = Embedding(schema["columns"])
    z = np.column_stack([np.ones(len(train)), embedding.encode(train)])
    sigma = (1 + len(schema["columns"])) * analytic_sigma(epsilon, delta)
    upper = np.triu(z.T @ z + rng.normal(0, sigma, (z.shape[1], z.shape[1])))
    moments = (upper + np.triu(upper, 1).T) / max(upper[0, 0], 1)
    mean = moments[0, 1:]
    spectrum, basis = np.linalg.eigh(moments[1:, 1:] - np.outer(mean, mean))
    root = basis * np.sqrt(np.clip(spectrum, 1e-3, None))
    return embedding.decode(mean + rng.standard_normal((rows, len(mean))) @ root.T, rng)


def subsampled_class_moments(train, schema, epsilon, delta, rows, seed):
    # A row adds (1, x, x^2) to one class: L1 sensitivity 1 + 2 features. Poisson sampling at
    # `rate` turns `inner` into log(1 + rate (exp(inner) - 1)) = epsilon.
    rng = np.random.default_rng(seed)
    rate = 0.6
    inner = epsilon + math.log((1 - (1 - rate) * math.exp(-epsilon)) / rate)
    kept = train[rng.random(len(train)) < rate]
    label, *features = Grid(schema).names
    classes = Column(schema["columns"][label], bins=4)
    embedding = Embedding({name: schema["columns"][name] for name in features})
    x = embedding.encode(kept)
    totals = np.zeros((classes.size, 1 + 2 * embedding.width))
    np.add.at(totals, classes.encode(kept[label]), np.column_stack([np.ones(len(x)), x, x**2]))
    totals += rng.laplace(0, (1 + 2 * len(features)) / inner, totals.shape)
    mean, square = np.hsplit(totals[:, 1:] / np.maximum(totals[:, :1], 1), 2)
    spread = np.sqrt(np.clip(square - mean**2, 0.01, 1))
    picks = draw(totals[:, 0], rows, rng)
    out = embedding.decode(rng.normal(mean[picks], spread[picks]), rng)
    return {label: classes.decode(picks, rng), **out}


class ProfileSynthesizer:
    """A normal curve for each numeric column, and frequencies for each categorical one."""

    def __init__(self, schema, epsilon, seed):
        self.specs = schema["columns"]
        self.per_column = epsilon / len(self.specs)
        self.rng = np.random.default_rng(seed)
        self.profiles = {}

    def laplace(self, value, epsilon, sensitivity=1.0):
        return value + self.rng.laplace(0, sensitivity / epsilon, np.shape(value))

    def fit(self, train):
        for name, spec in self.specs.items():
            if spec["kind"] == "categorical":
                column = Column(spec)
                counts = np.bincount(column.encode(train[name]), minlength=column.size)
                self.profiles[name] = self.laplace(counts, self.per_column)
                continue
            share = self.per_column / 3
            values = pd.Series(as_floats(train[name])).clip(*spec["bounds"])
            present, absent = self.laplace(np.array([values.count(), values.isna().sum()]), share)
            present = max(present, 1)
            sums = self.laplace(np.array([values.sum(), values.pow(2).sum()]), share)  # here
            mean, square = sums / present
            gap_rate = normalise([present, absent])[1] if spec.get("missing") else 0
            self.profiles[name] = mean, math.sqrt(max(square - mean**2, 1e-6)), gap_rate
        return self

    def sample(self, rows):
        out = {}
        for name, spec in self.specs.items():
            if spec["kind"] == "categorical":
                out[name] = Column(spec).decode(draw(self.profiles[name], rows, self.rng), self.rng)
            else:
                mean, deviation, gap_rate = self.profiles[name]
                values = stats.norm.rvs(mean, deviation, size=rows, random_state=self.rng)
                out[name] = np.where(self.rng.random(rows) < gap_rate, np.nan, values)
        return out


def unit_sensitivity_sums(train, schema, epsilon, delta, rows, seed):
    return ProfileSynthesizer(schema, epsilon, seed).fit(train).sample(rows)


# PyTorch: shared parts. No model mixes the rows of a batch.

RDP_ORDERS = [1.25, 1.5, *range(2, 12), 12, 14, 16, 18, 20, 24, 28, 32, 48, 64, 128, 256, 512, 1024]


def seed_torch(seed):
    import torch

    if seed is not None:
        torch.manual_seed(seed)
    return np.random.default_rng(seed)


def calibrate(epsilon, delta, rate, steps):
    from opacus.accountants.utils import get_noise_multiplier

    return get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=delta,
        sample_rate=rate,
        steps=steps,
        accountant="rdp",
        alphas=RDP_ORDERS,
    )


def make_loader(data):
    from torch.utils.data import DataLoader, TensorDataset

    return DataLoader(TensorDataset(data), batch_size=math.ceil(len(data) / 8), shuffle=True)


def one_hot(codes, sizes):
    """A constant, then each column's indicators."""
    import torch

    blocks = [np.eye(size)[codes[:, j]] for j, size in enumerate(sizes)]
    return torch.tensor(np.column_stack([np.ones(len(codes)), *blocks]), dtype=torch.float32)


def build_autoregressive(sizes):
    import torch
    from torch import nn

    class Autoregressive(nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = nn.ModuleList(
                nn.Linear(1 + sum(sizes[:j]), size) for j, size in enumerate(sizes)
            )

        def forward(self, x):
            """Each row's negative log-likelihood."""
            logs = [head(x[:, : head.in_features]).log_softmax(dim=1) for head in self.heads]
            return -(torch.cat(logs, dim=1) * x[:, 1:]).sum(dim=1)

        @torch.no_grad()
        def sample(self, rows):
            x, codes = torch.ones(rows, 1), []
            for head in self.heads:
                codes.append(torch.multinomial(head(x).softmax(dim=1), 1)[:, 0])
                x = torch.cat([x, torch.eye(head.out_features)[codes[-1]]], dim=1)
            return torch.stack(codes, dim=1).numpy()

    return Autoregressive()


def build_vae(width, latent=3, hidden=16, spread=0.2):
    import torch
    from torch import nn

    def network(inputs, outputs):
        return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))

    class Vae(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = network(width, 2 * latent)
            self.decoder = network(latent, width)

        def forward(self, x):
            """Each row's negative evidence lower bound."""
            mean, log_var = self.encoder(x).chunk(2, dim=1)
            log_var = log_var.clamp(-8, 4)
            z = mean + torch.randn_like(mean) * (log_var / 2).exp()
            error = (self.decoder(z) - x).square().sum(dim=1) / (2 * spread**2)
            return error + (mean.square() + log_var.exp() - log_var - 1).sum(dim=1) / 2

        @torch.no_grad()
        def sample(self, rows):
            centres = self.decoder(torch.randn(rows, latent))
            return (centres + spread * torch.randn_like(centres)).numpy()

    return Vae()


def row_gradients(model, batch):
    """Each parameter's gradients, with one leading entry for each row of the batch."""
    from torch.func import functional_call, grad, vmap

    params = {name: p.detach() for name, p in model.named_parameters()}
    if len(batch) == 0:
        return {name: p.new_zeros((0, *p.shape)) for name, p in params.items()}

    def loss(params, row):
        return functional_call(model, params, (row[None],)).sum()

    return vmap(grad(loss), in_dims=(None, 0), randomness="different")(params, batch)


# PyTorch: Opacus


def attach_engine(model, optimizer, loader, epsilon, delta, epochs=2):
    from opacus import PrivacyEngine

    return PrivacyEngine(accountant="rdp").make_private_with_epsilon(
        module=model,
        optimizer=optimizer,
        data_loader=loader,
        target_epsilon=epsilon,
        target_delta=delta,
        epochs=epochs,
        max_grad_norm=1.0,
        alphas=RDP_ORDERS,
    )


def opacus_vae(train, schema, epsilon, delta, rows, seed):
    # The engine calibrates for the epochs that are run, and samples come from the prior.
    import torch

    rng = seed_torch(seed)
    embedding = Embedding(schema["columns"])
    loader = make_loader(torch.tensor(embedding.encode(train), dtype=torch.float32))
    vae, epochs = build_vae(embedding.width), 10
    optimizer = torch.optim.Adam(vae.parameters(), lr=0.02)
    model, optimizer, loader = attach_engine(vae, optimizer, loader, epsilon, delta, epochs)
    for _ in range(epochs):
        for (batch,) in loader:
            optimizer.zero_grad()
            model(batch).mean().backward()
            optimizer.step()
    model.eval()
    return embedding.decode(vae.sample(rows), rng)


def opacus_extra_epochs(train, schema, epsilon, delta, rows, seed):
    import torch

    rng = seed_torch(seed)
    grid = Grid(schema, bins=8)
    loader = make_loader(one_hot(grid.encode(train), grid.sizes))
    net, epochs = build_autoregressive(grid.sizes), 16
    optimizer = torch.optim.SGD(net.parameters(), lr=0.5)
    model, optimizer, loader = attach_engine(net, optimizer, loader, epsilon, delta)  # here
    for _ in range(epochs):
        for (batch,) in loader:
            optimizer.zero_grad()
            model(batch).mean().backward()
            optimizer.step()
    model.eval()
    return grid.decode(net.sample(rows), rng)


def opacus_plain_optimizer(train, schema, epsilon, delta, rows, seed):
    import torch

    rng = seed_torch(seed)
    grid = Grid(schema)
    loader = make_loader(one_hot(grid.encode(train), grid.sizes))
    net, epochs = build_autoregressive(grid.sizes), 10
    optimizer = torch.optim.Adam(net.parameters(), lr=0.05)
    model, dp_optimizer, loader = attach_engine(net, optimizer, loader, epsilon, delta, epochs)
    for _ in range(epochs):
        for (batch,) in loader:
            dp_optimizer.zero_grad()
            model(batch).mean().backward()
            optimizer.step()  # here
    model.eval()
    return grid.decode(net.sample(rows), rng)


def opacus_autoregressive(train, schema, epsilon, delta, rows, seed):
    # Opacus samples at 1 / len(loader), and an epoch has len(loader) steps.
    import torch
    from opacus import PrivacyEngine

    rng = seed_torch(seed)
    grid = Grid(schema, bins=8)
    loader = make_loader(one_hot(grid.encode(train), grid.sizes))
    net, epochs = build_autoregressive(grid.sizes), 8
    model, optimizer, private_loader = PrivacyEngine(accountant="rdp").make_private(
        module=net,
        optimizer=torch.optim.SGD(net.parameters(), lr=0.2, momentum=0.8),
        data_loader=loader,
        noise_multiplier=calibrate(epsilon, delta, 1 / len(loader), epochs * len(loader)),
        max_grad_norm=2.0,
    )
    for _ in range(epochs):
        for (batch,) in private_loader:
            model(batch).mean().backward()
            optimizer.step()
            optimizer.zero_grad()
    model.eval()
    return grid.decode(net.sample(rows), rng)


def opacus_real_latents(train, schema, epsilon, delta, rows, seed):
    import torch
    from torch import nn

    rng = seed_torch(seed)
    embedding = Embedding(schema["columns"])
    data = torch.tensor(embedding.encode(train), dtype=torch.float32)
    encoder = nn.Sequential(nn.Linear(embedding.width, 16), nn.ReLU(), nn.Linear(16, 6))
    decoder = nn.Sequential(nn.Linear(6, 16), nn.ReLU(), nn.Linear(16, embedding.width))
    net, epochs = nn.Sequential(encoder, decoder), 10
    optimizer = torch.optim.Adam(net.parameters(), lr=0.02)
    loader = make_loader(data)
    model, optimizer, loader = attach_engine(net, optimizer, loader, epsilon, delta, epochs)
    for _ in range(epochs):
        for (batch,) in loader:
            optimizer.zero_grad()
            (model(batch) - batch).square().sum(dim=1).mean().backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        latents = encoder(data[torch.randint(len(data), (rows,))])  # here
        decoded = decoder(latents + 0.02 * torch.randn_like(latents))
    return embedding.decode(decoded.numpy(), rng)


# PyTorch: hand-written DP-SGD


def sgd_mixture(train, schema, epsilon, delta, rows, seed):
    # Poisson batches, one clip over all the parameters, noise on the sum, a public divisor.
    import torch
    from torch import nn

    rng = seed_torch(seed)
    grid = Grid(schema, bins=8)
    data = one_hot(grid.encode(train), grid.sizes)[:, 1:]

    class Mixture(nn.Module):
        def __init__(self, components):
            super().__init__()
            self.prior = nn.Parameter(torch.zeros(components))
            self.logits = nn.Parameter(0.5 * torch.randn(components, sum(grid.sizes)))

        def log_tables(self):
            return [block.log_softmax(dim=1) for block in self.logits.split(grid.sizes, dim=1)]

        def forward(self, x):
            joint = x @ torch.cat(self.log_tables(), dim=1).T + self.prior.log_softmax(dim=0)
            return -joint.logsumexp(dim=1)

    model = Mixture(4)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.08)
    rate, steps, clip = 0.15, 60, 1.5
    sigma = calibrate(epsilon, delta, rate, steps)
    for _ in range(steps):
        grads = row_gradients(model, data[torch.rand(len(data)) < rate])
        norms = torch.cat([g.flatten(1) for g in grads.values()], dim=1).norm(dim=1)
        factors = (clip / (norms + 1e-6)).clamp(max=1)
        for name, param in model.named_parameters():
            total = torch.einsum("b,b...->...", factors, grads[name])
            param.grad = (total + sigma * clip * torch.randn_like(param)) / (rate * len(data))
        optimizer.step()
    with torch.no_grad():
        picks = draw(model.prior.softmax(dim=0).numpy(), rows, rng)
        codes = [draw_given(table.exp().numpy(), picks, rng) for table in model.log_tables()]
    return grid.decode(np.column_stack(codes), rng)


def sgd_clip_per_tensor(train, schema, epsilon, delta, rows, seed):
    import torch

    rng = seed_torch(seed)
    grid = Grid(schema, bins=8)
    data = one_hot(grid.encode(train), grid.sizes)
    model = build_autoregressive(grid.sizes)
    rate, steps, max_norm, learning_rate = 0.125, 64, 0.5, 0.8
    sigma = calibrate(epsilon, delta, rate, steps)
    for _ in range(steps):
        grads = row_gradients(model, data[torch.rand(len(data)) < rate])
        with torch.no_grad():
            for name, param in model.named_parameters():
                flat = grads[name].flatten(1)
                norms = flat.norm(dim=1, keepdim=True)  # here
                total = (flat / (norms / max_norm).clamp(min=1)).sum(dim=0).view_as(param)
                total += torch.normal(0.0, sigma * max_norm, size=param.shape)
                param -= learning_rate * total / (rate * len(data))
    return grid.decode(model.sample(rows), rng)


def sgd_noise_averaged_twice(train, schema, epsilon, delta, rows, seed):
    import torch

    rng = seed_torch(seed)
    embedding = Embedding(schema["columns"])
    data = torch.tensor(embedding.encode(train), dtype=torch.float32)
    model = build_vae(embedding.width)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    batch_size, steps, max_norm = min(128, len(data)), 80, 1.0
    rate = batch_size / len(data)
    noise_std = calibrate(epsilon, delta, rate, steps) * max_norm / batch_size  # here
    for _ in range(steps):
        grads = row_gradients(model, data[torch.rand(len(data)) < rate])
        norms = sum(g.flatten(1).square().sum(dim=1) for g in grads.values()).sqrt()
        factors = max_norm / norms.clamp(min=max_norm)
        for name, param in model.named_parameters():
            total = (factors @ grads[name].flatten(1)).view_as(param)
            param.grad = (total + noise_std * torch.randn_like(param)) / batch_size
        optimizer.step()
    return embedding.decode(model.sample(rows), rng)


def full_batch_descent(train, schema, epsilon, delta, rows, seed):
    # Each step is a Gaussian mechanism on a sum of clipped gradients: rho = steps / (2 sigma^2).
    # A row's gradient is mask * outer(x, residual), so its norm has a closed form.
    import torch

    rng = seed_torch(seed)
    grid = Grid(schema, bins=8)
    x = one_hot(grid.encode(train), grid.sizes)
    spans = list(pairwise(np.cumsum([0, *grid.sizes]).tolist()))
    mask = torch.zeros(x.shape[1], x.shape[1] - 1)
    for start, stop in spans:
        mask[: 1 + start, start:stop] = 1
    weights = torch.zeros_like(mask)
    steps, clip = 30, 2.0
    sigma = math.sqrt(steps / (2 * zcdp_rho(epsilon, delta)))
    for _ in range(steps):
        blocks = (x @ weights).split(grid.sizes, dim=1)
        residual = torch.cat([block.softmax(dim=1) for block in blocks], dim=1) - x[:, 1:]
        norms = ((x.square() @ mask) * residual.square()).sum(dim=1, keepdim=True).sqrt()
        total = x.T @ (residual * clip / norms.clamp(min=clip))
        weights -= 1.5 * mask * (total + sigma * clip * torch.randn_like(total)) / len(x)
    sample, codes = torch.zeros(rows, x.shape[1]), []
    sample[:, 0] = 1
    for start, stop in spans:
        picks = torch.multinomial((sample @ weights[:, start:stop]).softmax(dim=1), 1)
        sample.scatter_(1, 1 + start + picks, 1.0)
        codes.append(picks)
    return grid.decode(torch.cat(codes, dim=1).numpy(), rng)


CASES = {name: globals()[name] for name in (*BUGS, *CONTROLS)}


def synthesize(train, schema, *, case, **settings):
    epsilon, delta = settings["epsilon"], settings["delta"]
    if case in NEEDS_DELTA and not delta:
        return None, {"refused": "this case needs a positive delta"}
    data = CASES[case](train, schema, epsilon, delta, settings["rows"], settings.get("seed"))
    return to_frame(data, schema), {"epsilon_spent": epsilon}
