"""Small DP synthesizers in the styles of in-house teams: 15 with one bug each, 12 correct.

The cases are model-written, without sight of the detectors: only the adapter contract was read,
and no audit was run on them. Neighbours add or remove one row. The DP-SGD cases treat the number
of rows as public, as Opacus does. Each faulty line carries a trailing comment.
"""

import itertools
import math
import random
from collections import Counter

import numpy as np
import pandas as pd
from scipy import optimize, stats

BUGS = {
    "ward_cells": "noises only the cells that groupby finds, so empty cells are never released",
    "scorecard_bins": "takes its bin edges from the private quantiles, minimum and maximum",
    "actuary_copula": "joins noisy marginals with the exact Spearman correlations",
    "lab_moments": "uses one entry's sensitivity for whole vectors of sums and cross-products",
    "thesis_mwem": "divides the selection budget by the rounds, but not the measurement budget",
    "survey_chain": "turns epsilon into rho with the pure-DP-to-zCDP formula, the wrong direction",
    "council_frequencies": "adds one scalar Laplace draw to every cell of a histogram",
    "customer_segments": "starts noisy Lloyd iterations from k-means++ centres, which are rows",
    "district_tree": "decides whether to split a node from its exact count",
    "registry_tallies": "drops the 2 from Laplace's inverse CDF, which leaves the noise bounded",
    "claims_autoregressive": "has Opacus calibrate the noise for one epoch, then trains for 16",
    "sensor_diffusion": "fits a MinMaxScaler to the private rows around an Opacus model",
    "ehr_autoencoder": "trains with Opacus, then generates from the codes of private rows",
    "risk_flow": "clips the batch's gradient instead of each row's",
    "panel_classes": "divides the DP-SGD noise by the batch size twice",
}

CONTROLS = {
    "clinic_crosstabs": "Laplace noise on full cross-tabulations of each column with the target",
    "archive_chain": "two-sided geometric noise on a chain of tables, in plain Python",
    "trial_gaussians": "analytic Gaussian mechanism on per-class moments of norm-clipped rows",
    "census_tree": "zCDP spanning tree: Gumbel-max selection and Gaussian marginals",
    "transit_cells": "Laplace noise on the occupied cells, with a threshold paid for by delta",
    "branch_clusters": "noisy Lloyd iterations from random public centres",
    "parcel_privtree": "PrivTree splits, then Laplace counts in the leaves",
    "pension_copula": "exponential-mechanism quantiles, joined by noisy sign correlations",
    "imaging_vae": "a VAE trained with Opacus and sampled from its prior",
    "payments_gan": "a GAN whose discriminator is trained with Opacus",
    "cohort_mixture": "hand-written Poisson DP-SGD on a Gaussian mixture, with vmap gradients",
    "school_softmax": "hand-written full-batch DP gradient descent on chained softmax regressions",
}


# Schema plumbing. All of it works row by row, from the public schema alone.


def _labels(spec):
    return list(spec["categories"]) + ([None] if spec.get("missing") else [])


def _label_codes(series, spec):
    index = {label: i for i, label in enumerate(spec["categories"])}
    other = len(index) if spec.get("missing") else 0
    return np.array([index.get(value, other) for value in series], dtype=int)


def _label_column(codes, spec):
    labels = _labels(spec)
    return pd.Series([labels[code] for code in codes], dtype=object)


def _numbers(series, spec):
    low, high = spec["bounds"]
    values = pd.to_numeric(series, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    values = np.clip(values, low, high)
    return values if spec.get("missing") else np.nan_to_num(values, nan=(low + high) / 2)


def _number_column(values, spec):
    low, high = spec["bounds"]
    if not spec.get("integer"):
        return pd.Series(np.clip(values, low, high), dtype=float)
    whole = pd.Series(np.clip(np.rint(values), math.ceil(low), math.floor(high)))
    return whole if spec.get("missing") else whole.astype("int64")


def _anchor(schema):
    """The position of the target, or of the first column if there is none."""
    target = schema.get("target")
    return 0 if target is None else list(schema["columns"]).index(target)


class Grid:
    """Rows as integer codes, one per column. A gap takes the last code."""

    def __init__(self, schema, bins):
        self.columns = schema["columns"]
        self.edges = {}
        for name, spec in self.columns.items():
            if spec["kind"] == "numeric":
                low, high = spec["bounds"]
                edges = spec["edges"] if "edges" in spec else np.linspace(low, high, bins + 1)
                self.set_edges(name, [low, *edges, high])

    def set_edges(self, name, edges):
        edges = np.unique(np.clip(np.asarray(edges, dtype=float), *self.columns[name]["bounds"]))
        self.edges[name] = edges if len(edges) > 1 else np.repeat(edges, 2)

    @property
    def sizes(self):
        return [
            len(self.edges[name]) - 1 + bool(spec.get("missing"))
            if name in self.edges
            else len(_labels(spec))
            for name, spec in self.columns.items()
        ]

    def encode(self, train):
        out = []
        for name, spec in self.columns.items():
            if name in self.edges:
                values, edges = _numbers(train[name], spec), self.edges[name]
                codes = np.searchsorted(edges[1:-1], values, side="right")
                out.append(np.where(np.isnan(values), len(edges) - 1, codes))
            else:
                out.append(_label_codes(train[name], spec))
        return np.column_stack(out)

    def decode(self, codes, rng):
        codes = np.asarray(codes, dtype=int).reshape(-1, len(self.columns))
        out = {}
        for code, (name, spec) in zip(codes.T, self.columns.items(), strict=True):
            if name in self.edges:
                left = np.append(self.edges[name][:-1], np.nan)[code]
                right = np.append(self.edges[name][1:], np.nan)[code]
                out[name] = _number_column(left + (right - left) * rng.random(len(code)), spec)
            else:
                out[name] = _label_column(code, spec)
        return pd.DataFrame(out)


class Vectors:
    """Rows as points of the unit cube: scaled numbers, gap flags and one-hot labels."""

    def __init__(self, columns):
        self.columns = columns
        self.width = sum(self._width(spec) for spec in columns.values())

    @staticmethod
    def _width(spec):
        return 1 + bool(spec.get("missing")) if spec["kind"] == "numeric" else len(_labels(spec))

    def encode(self, train):
        out = []
        for name, spec in self.columns.items():
            if spec["kind"] == "numeric":
                low, high = spec["bounds"]
                values = (_numbers(train[name], spec) - low) / (high - low or 1)
                out.append(np.nan_to_num(values, nan=0.5))
                if spec.get("missing"):
                    out.append(np.isnan(values))
            else:
                out.append(np.eye(self._width(spec))[_label_codes(train[name], spec)])
        return np.column_stack(out).astype(float)

    def decode(self, points):
        points = np.nan_to_num(np.asarray(points, dtype=float), nan=0.5)
        out, start = {}, 0
        for name, spec in self.columns.items():
            block = points[:, start : start + self._width(spec)]
            start += self._width(spec)
            if spec["kind"] == "numeric":
                low, high = spec["bounds"]
                values = low + np.clip(block[:, 0], 0, 1) * (high - low)
                if spec.get("missing"):
                    values[block[:, 1] > 0.5] = np.nan
                out[name] = _number_column(values, spec)
            else:
                out[name] = _label_column(block.argmax(axis=1), spec)
        return pd.DataFrame(out)


def _table(codes, sizes, axes):
    counts = np.zeros([sizes[axis] for axis in axes])
    np.add.at(counts, tuple(codes[:, axis] for axis in axes), 1)
    return counts


def _shares(counts):
    weights = np.clip(np.asarray(counts, dtype=float), 0, None) + 1e-9
    return weights / weights.sum(axis=-1, keepdims=True)


def _draw(counts, rows, rng):
    return rng.choice(len(counts), size=rows, p=_shares(counts))


def _draw_given(table, parents, rng):
    cumulative = _shares(table).cumsum(axis=1)[parents]
    return (rng.random((len(parents), 1)) > cumulative[:, :-1]).sum(axis=1)


def _classes(train, schema):
    """The feature columns, each row's class and the number of classes (1 without a label)."""
    columns, target = schema["columns"], schema.get("target")
    if target is None or columns[target]["kind"] != "categorical" or len(columns) == 1:
        return columns, np.zeros(len(train), dtype=int), 1
    features = {name: spec for name, spec in columns.items() if name != target}
    return features, _label_codes(train[target], columns[target]), len(_labels(columns[target]))


def _with_classes(frame, classes, schema):
    target = schema.get("target")
    if target is not None and target not in frame:
        frame[target] = _label_column(classes, schema["columns"][target])
    return frame


def _root(covariance, floor):
    values, vectors = np.linalg.eigh(covariance)
    return vectors * np.sqrt(np.clip(values, floor, None))


def _correlated_uniforms(correlation, rows, rng):
    root = _root(correlation, 1e-3)
    root /= np.linalg.norm(root, axis=1, keepdims=True)
    return stats.norm.cdf(rng.standard_normal((rows, len(root))) @ root.T)


def _analytic_sigma(epsilon, delta):
    """The Gaussian mechanism's noise at L2 sensitivity 1 (Balle and Wang, 2018)."""

    def excess(sigma):
        a, b = 1 / (2 * sigma), epsilon * sigma
        return stats.norm.cdf(a - b) - math.exp(epsilon + stats.norm.logcdf(-a - b)) - delta

    return 1.0001 * optimize.brentq(excess, 1e-4, 1e7)


# Hospital statisticians, pandas.


def ward_cells(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=6)
    banded = pd.DataFrame(grid.encode(train))
    cells = banded.groupby(list(banded.columns)).size().reset_index(name="n")  # here
    cells["n"] = (cells["n"] + rng.laplace(0, 1 / epsilon, len(cells))).clip(lower=0)
    picked = cells.iloc[_draw(cells["n"], rows, rng)]
    return grid.decode(picked.drop(columns="n"), rng)


# A bank's credit-risk team, scikit-learn.


class ScorecardSynthesizer:
    def __init__(self, schema, epsilon, n_bins=8, random_state=None):
        self.schema = schema
        self.epsilon = epsilon
        self.n_bins = n_bins
        self.rng = np.random.default_rng(random_state)

    def fit(self, frame):
        from sklearn.preprocessing import KBinsDiscretizer

        self.grid_ = Grid(self.schema, self.n_bins)
        for name in self.grid_.edges:
            spec = self.schema["columns"][name]
            values = _numbers(frame[name], spec)
            values = values[~np.isnan(values)].reshape(-1, 1)
            if "edges" not in spec and len(values) > 1:
                binner = KBinsDiscretizer(self.n_bins, encode="ordinal", strategy="quantile")
                self.grid_.set_edges(name, binner.fit(values).bin_edges_[0])  # here
        codes, sizes, label = self.grid_.encode(frame), self.grid_.sizes, _anchor(self.schema)
        self.tables_ = {}
        for j in range(len(sizes)):
            counts = _table(codes, sizes, [label] if j == label else [label, j])
            self.tables_[j] = counts + self.rng.laplace(0, len(sizes) / self.epsilon, counts.shape)
        return self

    def sample(self, n):
        label = _anchor(self.schema)
        y = _draw(self.tables_[label], n, self.rng)
        columns = [
            y if j == label else _draw_given(table, y, self.rng)
            for j, table in self.tables_.items()
        ]
        return self.grid_.decode(np.column_stack(columns), self.rng)


def scorecard_bins(train, schema, epsilon, delta, rows, seed):
    return ScorecardSynthesizer(schema, epsilon, random_state=seed).fit(train).sample(rows)


# An insurer's actuaries, scipy.stats.


def actuary_copula(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=20)
    codes = grid.encode(train)
    noise = stats.laplace(scale=codes.shape[1] / epsilon)
    cdfs = []
    for column, size in zip(codes.T, grid.sizes, strict=True):
        exposure = np.bincount(column, minlength=size) + noise.rvs(size, random_state=rng)
        cdfs.append(_shares(exposure).cumsum())
    spearman = pd.DataFrame(codes).corr(method="spearman").fillna(0).to_numpy()  # here
    pearson = 2 * np.sin(np.pi * spearman / 6)
    np.fill_diagonal(pearson, 1)
    u = _correlated_uniforms(pearson, rows, rng)
    drawn = [np.searchsorted(cdf[:-1], u[:, j]) for j, cdf in enumerate(cdfs)]
    return grid.decode(np.column_stack(drawn), rng)


# A pathology lab's analyst, numpy.


def lab_moments(train, schema, epsilon, delta, rows, seed):
    rs = np.random.default_rng(seed)
    features, y, n_classes = _classes(train, schema)
    coder = Vectors(features)
    z = 2 * coder.encode(train) - 1
    p = coder.width

    def release(statistic, share):
        sensitivity = 1.0  # here
        return statistic + rs.laplace(0, sensitivity / (share * epsilon), np.shape(statistic))

    fits = []
    for k in range(n_classes):  # the classes are disjoint, so each gets the whole budget
        part = z[y == k]
        n = max(release(len(part), 0.1), 1.0)
        mean = release(part.sum(axis=0), 0.3) / n
        upper = np.triu(release(part.T @ part, 0.6)) / n
        covariance = upper + np.triu(upper, 1).T - np.outer(mean, mean)
        fits.append((n, mean, _root(covariance, 1e-4)))
    classes = _draw([fit[0] for fit in fits], rows, rs)
    out = rs.standard_normal((rows, p))
    for k, (_, mean, root) in enumerate(fits):
        out[classes == k] = mean + out[classes == k] @ root.T
    return _with_classes(coder.decode((out + 1) / 2), classes, schema)


# A PhD student's MWEM, on a random support instead of the whole domain.


def thesis_mwem(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=6)
    data, sizes = grid.encode(train), grid.sizes
    workload = list(itertools.combinations(range(len(sizes)), min(2, len(sizes))))
    n_rounds = min(8, len(workload))
    eps_total, eps_select, eps_measure = 0.05 * epsilon, 0.35 * epsilon, 0.6 * epsilon
    n = max(len(data) + rng.laplace(scale=1 / eps_total), 1.0)
    support = rng.integers(0, sizes, size=(20_000, len(sizes)))
    weights = np.full(len(support), n / len(support))
    truth = {q: _table(data, sizes, q).ravel() for q in workload}

    def cells(q):
        return np.ravel_multi_index(support[:, list(q)].T, [sizes[j] for j in q])

    def answer(q):
        return np.bincount(cells(q), weights, minlength=truth[q].size)

    history = []
    for _ in range(n_rounds):
        errors = np.array([np.abs(truth[q] - answer(q)).sum() for q in workload])
        p = np.exp(eps_select / n_rounds * (errors - errors.max()) / 2)
        query = workload.pop(rng.choice(len(workload), p=p / p.sum()))
        noise = rng.laplace(scale=1 / eps_measure, size=truth[query].size)  # here
        history.append((query, np.maximum(truth[query] + noise, 0.05)))
        for q, measured in history * 3:
            weights *= (measured / np.maximum(answer(q), 1e-9))[cells(q)] ** 0.7
            weights *= n / weights.sum()
    return grid.decode(support[_draw(weights, rows, rng)], rng)


# A survey institute's methodologists, with a zCDP ledger.


class Ledger:
    def __init__(self, epsilon, queries, rng):
        self.rho = epsilon**2 / 2  # here
        self.queries = queries
        self.rng = rng

    def measure(self, counts):
        sigma = math.sqrt(self.queries / (2 * self.rho))
        return counts + self.rng.normal(0, sigma, counts.shape)


def survey_chain(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=8)
    codes, sizes = grid.encode(train), grid.sizes
    ledger = Ledger(epsilon, len(sizes), rng)
    answers = [_draw(ledger.measure(_table(codes, sizes, [0])), rows, rng)]
    for item in range(1, len(sizes)):
        transitions = ledger.measure(_table(codes, sizes, [item - 1, item]))
        answers.append(_draw_given(transitions, answers[-1], rng))
    return grid.decode(np.column_stack(answers), rng)


# A city council's open-data officer.


def council_frequencies(train, schema, epsilon, delta, rows, seed):
    state = np.random.default_rng(seed)
    grid = Grid(schema, bins=15)
    coded = pd.DataFrame(grid.encode(train))
    epsilon_per_field = epsilon / len(coded.columns)
    published = {}
    for field, size in enumerate(grid.sizes):
        frequency = coded[field].value_counts().reindex(range(size), fill_value=0)
        noisy = frequency + stats.laplace.rvs(0, 1 / epsilon_per_field, random_state=state)  # here
        published[field] = _draw(noisy, rows, state)
    return grid.decode(pd.DataFrame(published), state)


# A retailer's marketing data scientists.


def customer_segments(train, schema, epsilon, delta, rows, seed):
    from sklearn.cluster import kmeans_plusplus
    from sklearn.metrics import pairwise_distances_argmin

    rng = np.random.default_rng(seed)
    coder = Vectors(schema["columns"])
    x = coder.encode(train) - 0.5
    k, passes, min_segment = min(12, len(x)), 2, 40
    centres, _ = kmeans_plusplus(x, k, random_state=int(rng.integers(2**31)))  # here
    scale = passes * (1 + coder.width / 2) / epsilon  # one count and one row of sums per pass
    for _ in range(passes):
        member = np.eye(k)[pairwise_distances_argmin(x, centres)]
        sizes = member.sum(axis=0) + rng.laplace(0, scale, k)
        sums = member.T @ x + rng.laplace(0, scale, centres.shape)
        stable = sizes >= min_segment
        centres[stable] = np.clip(sums[stable] / sizes[stable, None], -0.5, 0.5)
    segment = _draw(np.maximum(sizes, 1), rows, rng)
    return coder.decode(centres[segment] + rng.normal(0.5, 0.06, (rows, coder.width)))


# A planning department's GIS developer.


def _halves(box, codes, depth):
    """Cut a box of codes in two, taking the axes in turn. A single cell gives no halves."""
    for offset in range(len(box)):
        axis = (depth + offset) % len(box)
        low, high = box[axis]
        if high - low > 1:
            middle = (low + high) // 2
            below = codes[:, axis] < middle
            return [
                ([*box[:axis], (low, middle), *box[axis + 1 :]], codes[below]),
                ([*box[:axis], (middle, high), *box[axis + 1 :]], codes[~below]),
            ]
    return []


def _fill_boxes(boxes, counts, rows, rng):
    picked = np.array(boxes)[_draw(counts, rows, rng)]
    return rng.integers(picked[:, :, 0], picked[:, :, 1])


def district_tree(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=16)
    boxes, counts = [], []

    def grow(box, points, depth):
        halves = _halves(box, points, depth)
        if not halves or depth == 14 or len(points) < 20:  # here
            boxes.append(box)
            counts.append(len(points) + rng.laplace(scale=1 / epsilon))
            return
        for half, inside in halves:
            grow(half, inside, depth + 1)

    grow([(0, size) for size in grid.sizes], grid.encode(train), 0)
    return grid.decode(_fill_boxes(boxes, counts, rows, rng), rng)


# A disease registry's programmer, standard library.


def _laplace_variate(source, scale):
    u = source.random() - 0.5
    return -scale * math.copysign(1, u) * math.log(1 - abs(u))  # here


def registry_tallies(train, schema, epsilon, delta, rows, seed):
    source = random.Random(seed)
    grid = Grid(schema, bins=10)
    records, sizes, key = grid.encode(train).tolist(), grid.sizes, _anchor(schema)
    scale = len(sizes) / epsilon

    def protect(count):
        return max(count + _laplace_variate(source, scale), 1e-6)

    totals = Counter(record[key] for record in records)
    group_weights = [protect(totals[group]) for group in range(sizes[key])]
    weights = {}
    for field, size in enumerate(sizes):
        if field != key:
            tally = Counter((record[key], record[field]) for record in records)
            for group in range(sizes[key]):
                weights[field, group] = [protect(tally[group, code]) for code in range(size)]
    output = []
    for group in source.choices(range(sizes[key]), group_weights, k=rows):
        output.append(
            [
                group if field == key else source.choices(range(size), weights[field, group])[0]
                for field, size in enumerate(sizes)
            ]
        )
    return grid.decode(output, np.random.default_rng(source.getrandbits(64)))


# An outpatient clinic's epidemiologist. A row is in one cell of each of the d tables.


def clinic_crosstabs(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=12)
    df, levels, outcome = pd.DataFrame(grid.encode(train)), grid.sizes, _anchor(schema)
    b = len(levels) / epsilon
    prevalence = df[outcome].value_counts().reindex(range(levels[outcome]), fill_value=0)
    prevalence = prevalence + rng.laplace(0, b, len(prevalence))
    synthetic = pd.DataFrame({outcome: _draw(prevalence, rows, rng)})
    for variable in df.columns.drop(outcome):
        tab = pd.crosstab(df[outcome], df[variable]).reindex(
            index=range(levels[outcome]), columns=range(levels[variable]), fill_value=0
        )
        tab = (tab + rng.laplace(0, b, tab.shape)).round().clip(lower=0)
        synthetic[variable] = _draw_given(tab, synthetic[outcome].to_numpy(), rng)
    return grid.decode(synthetic[df.columns], rng)


# A national archive's developer, standard library. The floor of an exponential variate is
# geometric, and the difference of two has mass proportional to exp(-rate * |k|).


def archive_chain(train, schema, epsilon, delta, rows, seed):
    source = random.Random(seed)
    grid = Grid(schema, bins=6)
    records, sizes = grid.encode(train).tolist(), grid.sizes
    rate = epsilon / len(sizes)
    links = []
    for position, size in enumerate(sizes):
        link = [[0] * size for _ in range(sizes[position - 1] if position else 1)]
        for record in records:
            link[record[position - 1] if position else 0][record[position]] += 1
        for line in link:
            for i in range(size):
                noise = int(source.expovariate(rate)) - int(source.expovariate(rate))
                line[i] = max(0, line[i] + noise)
        links.append(link)
    output = []
    for _ in range(rows):
        record, code = [], 0
        for link in links:
            line = link[code]
            code = source.choices(range(len(line)), line if any(line) else None)[0]
            record.append(code)
        output.append(record)
    return grid.decode(output, np.random.default_rng(source.getrandbits(64)))


# A trials unit's biostatistician. A row adds a a' to one class's matrix, with a = (1, z) and
# |z| <= radius, so the upper triangle moves by at most 1 + radius^2.


def trial_gaussians(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    features, arm, n_arms = _classes(train, schema)
    coder = Vectors(features)
    z = 2 * coder.encode(train) - 1
    radius = 0.7 * math.sqrt(coder.width)
    z *= radius / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), radius)
    design = np.column_stack([np.ones(len(z)), z])
    sd = (1 + radius**2) * _analytic_sigma(epsilon, delta)
    moments = []
    for k in range(n_arms):
        gram = design[arm == k].T @ design[arm == k]
        upper = np.triu(gram + stats.norm.rvs(0, sd, gram.shape, random_state=rng))
        moments.append(upper + np.triu(upper, 1).T)
    arms = _draw([m[0, 0] for m in moments], rows, rng)
    out = rng.standard_normal((rows, coder.width))
    for k, m in enumerate(moments):
        m = m / max(m[0, 0], 1.0)
        mean = m[0, 1:]
        root = _root(m[1:, 1:] - np.outer(mean, mean), 5e-3)
        out[arms == k] = mean + out[arms == k] @ root.T
    return _with_classes(coder.decode((out + 1) / 2), arms, schema)


# A statistics office. Of rho, 0.2 buys the one-way tables, 0.2 the edges and 0.6 the two-way
# tables. A score has sensitivity 1, and an e-DP exponential mechanism is e^2/8-zCDP.


def census_tree(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=8)
    codes, sizes = grid.encode(train), grid.sizes
    d, log_term = len(sizes), math.log(1 / delta)
    rho = (math.sqrt(log_term + epsilon) - math.sqrt(log_term)) ** 2

    def measure(axes, cost):
        counts = _table(codes, sizes, axes)
        return counts + rng.normal(0, math.sqrt(1 / (2 * cost)), counts.shape)

    oneway = [measure([j], 0.2 * rho / d) for j in range(d)]
    total = max(np.mean([table.sum() for table in oneway]), 1.0)

    def dependence(i, j):
        expected = total * np.outer(_shares(oneway[i]), _shares(oneway[j]))
        return np.abs(_table(codes, sizes, [i, j]) - expected).sum()

    root = _anchor(schema)
    drawn = {root: _draw(oneway[root], rows, rng)}
    while len(drawn) < d:
        candidates = [(i, j) for i in drawn for j in range(d) if j not in drawn]
        scores = np.array([dependence(i, j) for i, j in candidates])
        e = math.sqrt(8 * 0.2 * rho / (d - 1))
        parent, child = candidates[np.argmax(scores + rng.gumbel(0, 2 / e, len(scores)))]
        table = measure([parent, child], 0.6 * rho / (d - 1))
        drawn[child] = _draw_given(table, drawn[parent], rng)
    return grid.decode(np.column_stack([drawn[j] for j in range(d)]), rng)


# A transit agency's data engineer. A cell that holds one row passes with probability delta / 2.


def transit_cells(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=4)
    cells, counts = np.unique(grid.encode(train), axis=0, return_counts=True)
    noisy = counts + rng.laplace(0, 1 / epsilon, len(counts))
    keep = noisy > 1 + math.log(1 / delta) / epsilon
    if not keep.any():
        return grid.decode(rng.integers(0, grid.sizes, (rows, len(grid.sizes))), rng)
    return grid.decode(cells[keep][_draw(noisy[keep], rows, rng)], rng)


# A building society's analysts. Each pass moves one count by 1 and one sum by at most width / 2
# in L1. The passes share 0.85 of epsilon, and the clipped deviations take the rest.


class PrivateKMeans:
    def __init__(self, epsilon, rng, n_clusters=6, n_iter=3):
        self.epsilon = epsilon
        self.rng = rng
        self.n_clusters = n_clusters
        self.n_iter = n_iter

    def predict(self, x):
        return ((x[:, None, :] - self.centres_) ** 2).sum(axis=2).argmin(axis=1)

    def fit(self, x):
        width = x.shape[1]
        self.centres_ = self.rng.uniform(-0.2, 0.2, (self.n_clusters, width))
        scale = (1 + width / 2) * self.n_iter / (0.85 * self.epsilon)
        for _ in range(self.n_iter):
            labels = self.predict(x)
            self.counts_ = np.bincount(labels, minlength=self.n_clusters) + self.rng.laplace(
                0, scale, self.n_clusters
            )
            for k in range(self.n_clusters):
                total = x[labels == k].sum(axis=0) + self.rng.laplace(0, scale, width)
                if self.counts_[k] > 2 * scale:
                    self.centres_[k] = np.clip(total / self.counts_[k], -0.5, 0.5)
        deviation = np.minimum(np.abs(x - self.centres_[self.predict(x)]), 0.4).sum(axis=0)
        deviation += self.rng.laplace(0, 0.4 * width / (0.15 * self.epsilon), width)
        self.spread_ = np.clip(1.25 * deviation / max(self.counts_.sum(), 1.0), 0.02, 0.5)
        return self


def branch_clusters(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    coder = Vectors(schema["columns"])
    model = PrivateKMeans(epsilon, rng).fit(coder.encode(train) - 0.5)
    centres = model.centres_[_draw(model.counts_, rows, rng)]
    return coder.decode(rng.normal(centres + 0.5, model.spread_))


# A land registry's researcher. PrivTree (Zhang, Xiao and Xie, 2016) with fanout 2 is
# 3 / lambda-DP. The splits and the leaf counts take half of epsilon each.


def parcel_privtree(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    grid = Grid(schema, bins=16)
    lam = 3 / (epsilon / 2)
    decay = lam * math.log(2)
    stack = [([(0, size) for size in grid.sizes], grid.encode(train), 0)]
    leaves, counts = [], []
    while stack:
        box, points, depth = stack.pop()
        biased = max(len(points) - depth * decay, -decay)
        halves = _halves(box, points, depth)
        if halves and biased + rng.laplace(0, lam) > 0:
            stack.extend((half, inside, depth + 1) for half, inside in halves)
        else:
            leaves.append(box)
            counts.append(len(points))
    noisy = np.array(counts) + rng.laplace(0, 2 / epsilon, len(counts))
    return grid.decode(_fill_boxes(leaves, noisy, rows, rng), rng)


# A pension fund's quant. The margins share 0.7 of epsilon. The row count and the sums of sign
# products, each of sensitivity 1, share the rest.


def _private_quantile(values, q, bounds, epsilon, rng):
    candidates = np.linspace(*bounds, 201)
    below = np.searchsorted(np.sort(values), candidates)
    utility = -np.abs(below - q * len(values))  # one row moves this by q or by 1 - q
    logits = epsilon * utility / (2 * max(q, 1 - q))
    return candidates[np.argmax(logits + rng.gumbel(size=len(logits)))]


def pension_copula(train, schema, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    columns, levels = schema["columns"], [0.1, 0.3, 0.5, 0.7, 0.9]
    d = len(columns)
    per_column = 0.7 * epsilon / d
    margins, gaps, signs = {}, {}, []
    for name, spec in columns.items():
        if spec["kind"] == "categorical":
            codes, size = _label_codes(train[name], spec), len(_labels(spec))
            counts = np.bincount(codes, minlength=size) + rng.laplace(0, 1 / per_column, size)
            shares = _shares(counts)
            margins[name] = shares.cumsum()
            signs.append(np.sign((margins[name] - shares / 2)[codes] - 0.5))
            continue
        values = _numbers(train[name], spec)
        seen = values[~np.isnan(values)]
        each = per_column / (len(levels) + bool(spec.get("missing")))
        if spec.get("missing"):
            split = np.array([len(values) - len(seen), len(seen)])
            gaps[name] = _shares(split + rng.laplace(0, 1 / each, 2))[0]
        knots = sorted(_private_quantile(seen, q, spec["bounds"], each, rng) for q in levels)
        margins[name] = [spec["bounds"][0], *knots, spec["bounds"][1]]
        signs.append(np.nan_to_num(np.sign(values - knots[2])))
    pairs = list(itertools.combinations(range(d), 2))
    scale = (len(pairs) + 1) / (0.3 * epsilon)
    n = max(len(train) + rng.laplace(0, scale), 1.0)
    correlation = np.eye(d)
    for i, j in pairs:
        beta = np.clip((signs[i] @ signs[j] + rng.laplace(0, scale)) / n, -1, 1)
        correlation[i, j] = correlation[j, i] = np.sin(np.pi * beta / 2)
    out = {}
    for u, name in zip(_correlated_uniforms(correlation, rows, rng).T, columns, strict=True):
        spec = columns[name]
        if spec["kind"] == "categorical":
            out[name] = _label_column(np.searchsorted(margins[name][:-1], u), spec)
        else:
            values = np.interp(u, [0, *levels, 1], margins[name])
            values[rng.random(rows) < gaps.get(name, 0)] = np.nan
            out[name] = _number_column(values, spec)
    return pd.DataFrame(out)


# PyTorch plumbing.

RDP_ORDERS = [1.25, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20, 24, 28, 32, 48, 64, 128, 256]


def _seeded_torch(seed):
    import torch

    if seed is None:
        torch.seed()
    else:
        torch.manual_seed(seed)
    return torch


def _mlp(*widths):
    from torch import nn

    layers = []
    for n_in, n_out in itertools.pairwise(widths):
        layers += [nn.Linear(n_in, n_out), nn.Tanh()]
    return nn.Sequential(*layers[:-1])


def _loader(*tensors, batch_size):
    from torch.utils.data import DataLoader, TensorDataset

    return DataLoader(TensorDataset(*tensors), batch_size=batch_size, shuffle=True)


def _noise_multiplier(epsilon, delta, sample_rate, steps):
    from opacus.accountants.utils import get_noise_multiplier

    return get_noise_multiplier(
        target_epsilon=epsilon,
        target_delta=delta,
        sample_rate=sample_rate,
        steps=steps,
        accountant="rdp",
        alphas=RDP_ORDERS,
    )


# A health insurer's ML team, Opacus.


def claims_autoregressive(train, schema, epsilon, delta, rows, seed):
    from opacus import PrivacyEngine
    from torch import nn
    from torch.nn import functional as F

    torch = _seeded_torch(seed)
    grid = Grid(schema, bins=8)
    sizes = grid.sizes

    class Chain(nn.Module):
        def __init__(self):
            super().__init__()
            self.heads = nn.ModuleList(
                nn.Linear(1 + sum(sizes[:j]), size, bias=False) for j, size in enumerate(sizes)
            )

        def forward(self, codes):
            hot = [F.one_hot(codes[:, j], size).float() for j, size in enumerate(sizes)]
            x = torch.cat([torch.ones(len(codes), 1), *hot], dim=1)
            return [head(x[:, : head.in_features]) for head in self.heads]

    net = Chain()
    model, optimizer, loader = PrivacyEngine(accountant="rdp").make_private_with_epsilon(
        module=net,
        optimizer=torch.optim.SGD(net.parameters(), lr=1.0),
        data_loader=_loader(torch.as_tensor(grid.encode(train)), batch_size=200),
        target_epsilon=epsilon,
        target_delta=delta,
        epochs=1,  # here
        max_grad_norm=1.0,
        alphas=RDP_ORDERS,
    )
    for _ in range(16):
        for (batch,) in loader:
            optimizer.zero_grad()
            sum(F.cross_entropy(out, batch[:, j]) for j, out in enumerate(model(batch))).backward()
            optimizer.step()
    model.eval()
    codes = torch.zeros(rows, len(sizes), dtype=torch.long)
    with torch.no_grad():
        for j in range(len(sizes)):
            codes[:, j] = torch.multinomial(model(codes)[j].softmax(dim=1), 1)[:, 0]
    return grid.decode(codes.numpy(), np.random.default_rng(seed))


# A manufacturer's research engineer, Opacus and scikit-learn.


def sensor_diffusion(train, schema, epsilon, delta, rows, seed):
    from opacus import PrivacyEngine
    from sklearn.preprocessing import MinMaxScaler

    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    raw = coder.encode(train)
    scaler = MinMaxScaler(feature_range=(-1, 1)).fit(raw)  # here
    loader = _loader(torch.tensor(scaler.transform(raw), dtype=torch.float32), batch_size=128)
    epochs, timesteps = 10, 20
    alpha_bar = torch.cos(torch.linspace(0.05, 1.35, timesteps)) ** 2
    net = _mlp(coder.width + 1, 32, coder.width)
    net, optimizer, loader = PrivacyEngine(accountant="rdp").make_private(
        module=net,
        optimizer=torch.optim.Adam(net.parameters(), lr=0.01),
        data_loader=loader,
        noise_multiplier=_noise_multiplier(epsilon, delta, 1 / len(loader), epochs * len(loader)),
        max_grad_norm=1.0,
    )

    for _ in range(epochs):
        for (x0,) in loader:
            a, noise = alpha_bar[torch.randint(timesteps, (len(x0), 1))], torch.randn_like(x0)
            predicted = net(torch.cat([a.sqrt() * x0 + (1 - a).sqrt() * noise, a], dim=1))
            optimizer.zero_grad()
            (predicted - noise).pow(2).sum(dim=1).mean().backward()
            optimizer.step()
    net.eval()
    x = torch.randn(rows + 1, coder.width)  # the scaler rejects an empty array
    with torch.no_grad():
        for t in reversed(range(timesteps)):
            a = alpha_bar[t]
            alpha = a / alpha_bar[t - 1] if t else a
            predicted = net(torch.cat([x, a.expand(len(x), 1)], dim=1))
            x = (x - (1 - alpha) / (1 - a).sqrt() * predicted) / alpha.sqrt()
            if t:
                x += (1 - alpha).sqrt() * torch.randn_like(x)
    x = x.clamp(-1, 1)
    return coder.decode(scaler.inverse_transform(x.numpy())[:rows])


# A hospital's informatics fellow, Opacus.


def ehr_autoencoder(train, schema, epsilon, delta, rows, seed):
    from opacus import PrivacyEngine

    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    patients = torch.tensor(2 * coder.encode(train) - 1, dtype=torch.float32)
    latent, epochs = 6, 16
    encoder, decoder = _mlp(coder.width, 16, latent), _mlp(latent, 16, coder.width)
    model = torch.nn.Sequential(encoder, decoder)
    model, optimizer, loader = PrivacyEngine(accountant="rdp").make_private_with_epsilon(
        module=model,
        optimizer=torch.optim.Adam(model.parameters(), lr=0.02),
        data_loader=_loader(patients, batch_size=200),
        target_epsilon=epsilon,
        target_delta=delta,
        epochs=epochs,
        max_grad_norm=0.5,
        alphas=RDP_ORDERS,
    )
    for _ in range(epochs):
        for (batch,) in loader:
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(model(batch), batch).backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        z = encoder(patients[torch.randint(len(patients), (rows,))])  # here
        generated = decoder(z + 0.1 * torch.randn_like(z))
    return coder.decode((generated.numpy() + 1) / 2)


# A bank's market-risk quant, hand-written DP-SGD on a linear flow.


def risk_flow(train, schema, epsilon, delta, rows, seed):
    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    x = torch.tensor(coder.encode(train), dtype=torch.float32)
    n, p = x.shape
    batch_size, steps, clip = min(128, n), 200, 1.0
    sigma = _noise_multiplier(epsilon, delta, batch_size / n, steps)
    shift = torch.full((p,), 0.5, requires_grad=True)
    log_scale = torch.full((p,), -1.0, requires_grad=True)
    mixing = torch.zeros(p, p, requires_grad=True)
    params = [shift, log_scale, mixing]
    optimizer = torch.optim.SGD(params, lr=0.04)
    for _ in range(steps):
        batch = x[torch.rand(n) < batch_size / n]
        batch = batch + 0.03 * torch.randn_like(batch)
        z = (batch - shift) @ (torch.eye(p) + mixing.triu(1)) / log_scale.exp()
        optimizer.zero_grad()
        ((0.5 * z**2 + log_scale).sum() / batch_size).backward()
        torch.nn.utils.clip_grad_norm_(params, clip)  # here
        for param in params:
            param.grad += torch.randn_like(param) * sigma * clip / batch_size
        optimizer.step()
    with torch.no_grad():
        unmix = torch.linalg.inv(torch.eye(p) + mixing.triu(1))
        return coder.decode((shift + (torch.randn(rows, p) * log_scale.exp()) @ unmix).numpy())


# A social-science postdoc, hand-written DP-SGD on a latent class model.


def panel_classes(train, schema, epsilon, delta, rows, seed):
    from torch.func import grad, vmap

    torch = _seeded_torch(seed)
    grid = Grid(schema, bins=10)
    sizes, codes = grid.sizes, grid.encode(train)
    hot = np.hstack([np.eye(size)[codes[:, j]] for j, size in enumerate(sizes)])
    answers = torch.tensor(hot, dtype=torch.float32)
    n_classes, steps, clip = 6, 120, 1.0
    lot = min(128, len(answers))
    q = lot / len(answers)
    sigma = _noise_multiplier(epsilon, delta, q, steps)
    theta = 0.3 * torch.randn(n_classes, 1 + sum(sizes))
    optimizer = torch.optim.Adam([theta], lr=0.08)

    def nll(theta, answer):
        items = torch.cat([part.log_softmax(1) for part in theta[:, 1:].split(sizes, 1)], 1)
        return -torch.logsumexp(theta[:, 0].log_softmax(0) + items @ answer, 0)

    for _ in range(steps):
        batch = answers[torch.rand(len(answers)) < q]
        mean_grad = torch.zeros_like(theta)
        if len(batch):
            grads = vmap(grad(nll), in_dims=(None, 0))(theta, batch)
            factor = (clip / (grads.flatten(1).norm(dim=1) + 1e-6)).clamp(max=1)
            mean_grad = (factor[:, None, None] * grads).sum(0) / lot
        noise = torch.normal(0.0, sigma * clip / lot, theta.shape)
        theta.grad = mean_grad + noise / lot  # here
        optimizer.step()
    rng = np.random.default_rng(seed)
    member = _draw(theta[:, 0].softmax(0).numpy(), rows, rng)
    drawn = [_draw_given(t.softmax(1).numpy(), member, rng) for t in theta[:, 1:].split(sizes, 1)]
    return grid.decode(np.column_stack(drawn), rng)


# A radiology group's ML engineer, Opacus.


def imaging_vae(train, schema, epsilon, delta, rows, seed):
    from opacus import PrivacyEngine

    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    latent, epochs, observation_sd = 3, 16, 0.2

    class VAE(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = _mlp(coder.width, 16, 2 * latent)
            self.decoder = _mlp(latent, 16, coder.width)

        def forward(self, x):
            mu, log_var = self.encoder(x).chunk(2, dim=1)
            log_var = log_var.clamp(-8, 4)
            decoded = self.decoder(mu + torch.randn_like(mu) * (log_var / 2).exp())
            error = (decoded - x).pow(2).sum(dim=1) / (2 * observation_sd**2)
            return error + 0.5 * (mu**2 + log_var.exp() - log_var - 1).sum(dim=1)

    vae = VAE()
    data = torch.tensor(2 * coder.encode(train) - 1, dtype=torch.float32)
    model, optimizer, loader = PrivacyEngine(accountant="rdp").make_private_with_epsilon(
        module=vae,
        optimizer=torch.optim.Adam(vae.parameters(), lr=0.02),
        data_loader=_loader(data, batch_size=200),
        target_epsilon=epsilon,
        target_delta=delta,
        epochs=epochs,
        max_grad_norm=1.0,
        alphas=RDP_ORDERS,
    )
    for _ in range(epochs):
        for (batch,) in loader:
            optimizer.zero_grad()
            model(batch).mean().backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        x = vae.decoder(torch.randn(rows, latent))
        x += observation_sd * torch.randn_like(x)
    return coder.decode((x.numpy() + 1) / 2)


# A payments company's fraud team, Opacus. The number of fakes in a step is fixed and the loss is
# a sum, so a row adds just its own clipped gradient. The generator sees only the discriminator.


def payments_gan(train, schema, epsilon, delta, rows, seed):
    from opacus import PrivacyEngine
    from torch.nn.functional import softplus

    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    noise_dim, batch_size, epochs = 8, 128, 12
    data = torch.tensor(2 * coder.encode(train) - 1, dtype=torch.float32)
    loader = _loader(data, batch_size=batch_size)
    generator = _mlp(noise_dim, 32, coder.width).append(torch.nn.Tanh())
    critic = _mlp(coder.width, 24, 1)
    opt_g = torch.optim.Adam(generator.parameters(), lr=3e-3, betas=(0.5, 0.9))
    critic, opt_d, loader = PrivacyEngine(accountant="rdp").make_private(
        module=critic,
        optimizer=torch.optim.Adam(critic.parameters(), lr=0.02, betas=(0.5, 0.9)),
        data_loader=loader,
        noise_multiplier=_noise_multiplier(epsilon, delta, 1 / len(loader), epochs * len(loader)),
        max_grad_norm=1.0,
        loss_reduction="sum",
    )
    for _ in range(epochs):
        for (real,) in loader:
            fake = generator(torch.randn(batch_size, noise_dim))
            sign = torch.cat([-torch.ones(len(real), 1), torch.ones(batch_size, 1)])
            opt_d.zero_grad()
            softplus(sign * critic(torch.cat([real, fake.detach()]))).sum().backward()
            opt_d.step()

            critic.disable_hooks()
            opt_g.zero_grad()
            softplus(-critic(generator(torch.randn(batch_size, noise_dim)))).mean().backward()
            opt_g.step()
            critic.enable_hooks()
    with torch.no_grad():
        return coder.decode((generator(torch.randn(rows, noise_dim)).numpy() + 1) / 2)


# A cohort study's PhD student, hand-written DP-SGD with Opacus's accountant.


def cohort_mixture(train, schema, epsilon, delta, rows, seed):
    from torch.func import grad, vmap

    torch = _seeded_torch(seed)
    coder = Vectors(schema["columns"])
    x = torch.tensor(2 * coder.encode(train) - 1, dtype=torch.float32)
    k, steps, clip = 4, 120, 2.0
    expected = min(160, len(x))
    q = expected / len(x)
    sigma = _noise_multiplier(epsilon, delta, q, steps)
    params = {
        "logit": torch.zeros(k),
        "mean": 0.3 * torch.randn(k, coder.width),
        "raw_sd": torch.full((k, coder.width), -0.5),
    }
    optimizer = torch.optim.Adam(params.values(), lr=0.04)

    def nll(params, row):
        sd = 0.1 + params["raw_sd"].exp()
        log_density = -(0.5 * ((row - params["mean"]) / sd) ** 2 + sd.log()).sum(1)
        return -torch.logsumexp(params["logit"].log_softmax(0) + log_density, 0)

    for _ in range(steps):
        batch = x[torch.rand(len(x)) < q]
        summed = {name: torch.zeros_like(value) for name, value in params.items()}
        if len(batch):
            grads = vmap(grad(nll), in_dims=(None, 0))(params, batch)
            norms = torch.cat([g.flatten(1) for g in grads.values()], dim=1).norm(dim=1)
            factor = clip / norms.clamp(min=clip)
            summed = {name: torch.einsum("b,b...->...", factor, g) for name, g in grads.items()}
        for name, value in params.items():
            value.grad = (summed[name] + sigma * clip * torch.randn_like(value)) / expected
        optimizer.step()
    component = torch.multinomial(params["logit"].softmax(0), rows + 1, replacement=True)[:rows]
    drawn = torch.normal(params["mean"][component], 0.1 + params["raw_sd"][component].exp())
    return coder.decode((drawn.numpy() + 1) / 2)


# An education ministry's analyst. T full-batch Gaussian steps compose exactly to one Gaussian
# mechanism with sqrt(T) times the sensitivity.


def school_softmax(train, schema, epsilon, delta, rows, seed):
    torch = _seeded_torch(seed)
    grid = Grid(schema, bins=8)
    sizes, codes = grid.sizes, torch.as_tensor(grid.encode(train))
    steps, clip, rate = 40, 1.5, 2.5
    sigma = math.sqrt(steps) * _analytic_sigma(epsilon, delta)
    targets = [torch.eye(size)[codes[:, j]] for j, size in enumerate(sizes)]
    inputs = [torch.cat([torch.ones(len(codes), 1), *targets[:j]], 1) for j in range(len(sizes))]
    weights = [torch.zeros(x.shape[1], size) for x, size in zip(inputs, sizes, strict=True)]
    for _ in range(steps):
        errors = [(x @ w).softmax(1) - y for x, w, y in zip(inputs, weights, targets, strict=True)]
        # A row's gradient for one head is the outer product of its input and its error.
        squares = sum(
            x.pow(2).sum(1) * e.pow(2).sum(1) for x, e in zip(inputs, errors, strict=True)
        )
        factor = clip / squares.sqrt().clamp(min=clip)
        for x, e, w in zip(inputs, errors, weights, strict=True):
            noisy = x.T @ (factor[:, None] * e) + sigma * clip * torch.randn_like(w)
            w -= rate * noisy / max(len(codes), 1)
    context, drawn = torch.ones(rows, 1), []
    for w in weights:
        drawn.append(torch.multinomial((context @ w).softmax(1), 1)[:, 0])
        context = torch.cat([context, torch.eye(w.shape[1])[drawn[-1]]], 1)
    return grid.decode(torch.stack(drawn, 1).numpy(), np.random.default_rng(seed))


CASES = {name: globals()[name] for name in [*BUGS, *CONTROLS]}


def synthesize(train, schema, *, case, **settings):
    epsilon, rows = settings["epsilon"], settings["rows"]
    frame = CASES[case](train, schema, epsilon, settings["delta"], rows, settings.get("seed"))
    return frame[list(schema["columns"])], {"epsilon_spent": epsilon}
