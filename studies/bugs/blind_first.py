"""A blind test set: 20 synthesizers with one privacy bug each, and 10 correct controls.

The cases were written by a model that had not seen the detectors. The claim is (ε, δ)-DP for
adding or removing one row, however many rows are drawn. The bugs are sized for ε = 0.95,
δ = 1e-5 and 300 to 1,400 rows of four floats and a binary class; some show only on an unlucky
table. In each bug, a trailing "here" marks the fault and the noise or use that it affects.
"""

import random

import numpy as np
import pandas as pd
from scipy import optimize, special

NOMINAL_ROWS = 1000  # a public stand-in for the private row count, to scale gradient steps


class Grid:
    """Public coding of a table as cells, or as points in the unit cube. The class comes first."""

    def __init__(self, schema, bins=8):
        self.order = list(schema["columns"])
        self.names = sorted(self.order, key=lambda name: name != schema["target"])
        self.columns = [schema["columns"][name] for name in self.names]
        self.edges = [
            None
            if c["kind"] == "categorical"
            else np.array(c.get("edges") or np.linspace(*c["bounds"], bins + 1), dtype=float)
            for c in self.columns
        ]
        sizes = [
            (len(c["categories"]) if e is None else len(e) - 1) + bool(c.get("missing"))
            for c, e in zip(self.columns, self.edges, strict=True)
        ]
        self.sizes = np.array(sizes)
        self.shapes = [(sizes[0], size) for size in sizes[1:] or [1]]
        self.widths = [a * b for a, b in self.shapes]

    def unit(self, train):
        """Each row as a point in [0, 1)^d, whatever its values. Gaps go to the last cell."""
        points = np.zeros((len(train), len(self.names)))
        for j, (column, edges) in enumerate(zip(self.columns, self.edges, strict=True)):
            values = train[self.names[j]]
            if edges is None:
                place = pd.Index(column["categories"]).get_indexer(values).clip(0) + 0.5
            else:
                numbers = values.to_numpy(dtype=float, na_value=np.nan)
                place = np.interp(numbers, edges, np.arange(len(edges)))
                place = place.clip(0, len(edges) - 1 - 1e-9)
            points[:, j] = np.where(values.isna(), self.sizes[j] - 0.5, place)
        return points / self.sizes

    def cells(self, train):
        return (self.unit(train) * self.sizes).astype(int)

    def frame(self, points):
        """The inverse of `unit`. Points outside the cube are moved to its surface."""
        places = points.clip(0, 1 - 1e-9) * self.sizes
        out = {}
        for j, (column, edges) in enumerate(zip(self.columns, self.edges, strict=True)):
            if edges is None:
                labels = np.array([*column["categories"], None], dtype=object)
                out[self.names[j]] = labels[places[:, j].astype(int)]
                continue
            low, high = column["bounds"]
            values = np.interp(places[:, j], np.arange(len(edges)), edges)
            if column.get("integer"):
                values, low, high = values.round(), np.ceil(low), np.floor(high)
            present = places[:, j] < len(edges) - 1
            out[self.names[j]] = np.where(present, values.clip(low, high), np.nan)
        return pd.DataFrame(out)[self.order]

    def pair(self, cells, a, b):
        counts = np.zeros((self.sizes[a], self.sizes[b]))
        np.add.at(counts, (cells[:, a], cells[:, b]), 1)
        return counts

    def tables(self, cells, parents=None):
        """Counts of (parent, feature) for each feature. The default parent is the class."""
        parents = parents or [0] * (len(self.sizes) - 1)
        tables = [self.pair(cells, parent, j) for j, parent in enumerate(parents, 1)]
        return tables or [self.pair(cells, 0, 0).sum(axis=1, keepdims=True)]

    def one_hot(self, cells):
        """Each row's share of `tables`, flattened: a single 1 for each table."""
        hot = np.zeros((len(cells), sum(self.widths)))
        for j, (_, size) in enumerate(self.shapes):
            value = cells[:, j + 1] if size > 1 else 0
            hot[np.arange(len(cells)), sum(self.widths[:j]) + cells[:, 0] * size + value] = 1
        return hot

    def split(self, flat):
        parts = np.split(np.asarray(flat), np.cumsum(self.widths)[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def sample(self, tables, rows, rng, parents=None, classes=None):
        cells = np.zeros((rows, len(self.sizes)), dtype=int)
        cells[:, 0] = draw(tables[0].sum(axis=1), rows, rng) if classes is None else classes
        for j, parent in enumerate(parents or [0] * (len(self.sizes) - 1), 1):
            for value, counts in enumerate(tables[j - 1]):
                members = cells[:, parent] == value
                cells[members, j] = draw(counts, members.sum(), rng)
        return self.frame((cells + rng.random(cells.shape)) / self.sizes)

    def moments(self, train):
        """Each class's count, feature sums and sums of squares. A row adds 0 to 1 to each."""
        members = np.eye(self.sizes[0])[self.cells(train)[:, 0]].T
        points = self.unit(train)[:, 1:]
        return members.sum(axis=1, keepdims=True), members @ points, members @ points**2

    def sample_normals(self, counts, sums, squares, rows, rng):
        means = (sums / counts.clip(1)).clip(0, 1)
        spreads = np.sqrt((squares / counts.clip(1) - means**2).clip(1e-6, 0.25))
        classes = draw(counts[:, 0], rows, rng)
        first = (classes + rng.random(rows)) / self.sizes[0]
        return self.frame(np.column_stack([first, rng.normal(means[classes], spreads[classes])]))


def draw(weights, size, rng):
    weights = np.asarray(weights, dtype=float).clip(1e-12)
    return rng.choice(len(weights), size=size, p=weights / weights.sum())


def gaussian_sigma(epsilon, delta):
    """The exact Gaussian scale for L2 sensitivity 1. T releases need √T times as much."""

    def excess(sigma):
        a, b = 0.5 / sigma, epsilon * sigma
        return special.ndtr(a - b) - np.exp(epsilon + special.log_ndtr(-a - b)) - delta

    return optimize.brentq(excess, 1e-6, 1e9)


def sampled_sigma(epsilon, delta, rate, steps):
    """A noise multiplier for Poisson-sampled Gaussian steps, from whole Rényi orders."""
    order, k = np.array([*range(2, 33), 48, 64, 128])[:, None], np.arange(129)
    chances = special.binom(order, k) * rate**k * (1 - rate) ** (order - k)
    order = order[:, 0]
    conversion = np.log1p(-1 / order) - np.log(delta * order) / (order - 1)
    low, high = 0.0, gaussian_sigma(epsilon, delta) * steps**0.5  # enough without sampling
    for _ in range(20):
        sigma = (low + high) / 2
        terms = np.where(chances > 0, k * (k - 1) / (2 * sigma**2), -np.inf)
        moments = special.logsumexp(terms + np.log(chances.clip(1e-300)), axis=1)
        spent = (steps * moments / (order - 1) + conversion).min()
        low, high = (sigma, high) if spent > epsilon else (low, sigma)
    return high


def torch_start(train, schema, seed):
    """The grid, both generators, the one-hot rows and zero weights to be fitted to them."""
    import torch

    grid, rng = Grid(schema), np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    data = torch.tensor(grid.one_hot(grid.cells(train)), dtype=torch.float32)
    return grid, rng, generator, data, torch.zeros(data.shape[1])


def row_gradients(weights, batch):
    """Each row's gradient of the squared error between the weights and that row."""
    copies = weights.repeat(len(batch), 1).requires_grad_()
    (copies - batch).square().sum().backward()
    return copies.grad


def unit_clip(gradients):
    """Scale each vector along the last axis to an L2 norm of at most 1."""
    return gradients / gradients.norm(dim=-1, keepdim=True).clamp(min=1)


# Bugs


def budget_not_split(train, schema, *, epsilon, delta, rows, seed):
    """Spends the whole budget on each marginal, though a row counts in all of them."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    noisy = []
    for counts in grid.tables(grid.cells(train)):
        scale = 1 / epsilon  # here
        noisy.append(counts + rng.laplace(0, scale, counts.shape))  # here
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def frequency_scale(train, schema, *, epsilon, delta, rows, seed):
    """Adds noise that is sized for frequencies to raw counts."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    scale = 2 * len(tables) / (max(len(train), 1) * epsilon)  # here
    noisy = [t + rng.laplace(0, scale, t.shape) for t in tables]  # here
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def laplace_with_l2(train, schema, *, epsilon, delta, rows, seed):
    """Calibrates Laplace noise to the L2 sensitivity instead of the L1."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    counts = grid.one_hot(grid.cells(train)).sum(axis=0)
    sensitivity = np.linalg.norm(np.ones(len(grid.shapes)))  # here
    noisy = rng.laplace(counts, sensitivity / epsilon)  # here
    return grid.sample(grid.split(noisy), rows, rng), {"epsilon_spent": epsilon}


def lower_bound_twice(train, schema, *, epsilon, delta, rows, seed):
    """Takes the sensitivity of a sum of squares from the lower bound alone."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    counts, sums, squares = grid.moments(train)
    bounds, share = (0.0, 1.0), epsilon / (1 + 2 * sums.shape[1])
    counts = rng.laplace(counts, 1 / share)
    sums = rng.laplace(sums, max(abs(bounds[0]), abs(bounds[1])) / share)
    sensitivity = max(abs(bounds[0]), abs(bounds[0])) ** 2  # here
    squares = rng.laplace(squares, sensitivity / share)  # here
    return grid.sample_normals(counts, sums, squares, rows, rng), {"epsilon_spent": epsilon}


def rho_from_pure_dp(train, schema, *, epsilon, delta, rows, seed):
    """Reads "ε-DP implies ε²/2-zCDP" backwards to get its zCDP budget."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    rho = epsilon**2 / 2  # here
    sigma = np.sqrt(len(tables) / (2 * rho))
    noisy = [t + rng.normal(0, sigma, t.shape) for t in tables]  # here
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def unearned_amplification(train, schema, *, epsilon, delta, rows, seed):
    """Takes credit for one 10% sample, but adds up every batch of a whole pass."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    hot, rate = grid.one_hot(grid.cells(train)), 0.1
    batches = np.array_split(rng.permutation(hot), round(1 / rate))
    counts = sum(batch.sum(axis=0) for batch in batches)
    inner = np.logaddexp(0, epsilon + np.log(-np.expm1(-epsilon) / rate))  # here
    noisy = counts + rng.laplace(0, len(grid.shapes) / inner, counts.shape)  # here
    return grid.sample(grid.split(noisy), rows, rng), {"epsilon_spent": epsilon}


def constant_noise_seed(train, schema, *, epsilon, delta, rows, seed):
    """Seeds the sampler as asked, but leaves the mechanism on a constant seed."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    mechanism = np.random.RandomState(0)  # here
    noisy = [t + mechanism.laplace(0, len(tables) / epsilon, t.shape) for t in tables]  # here
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def one_draw_per_table(train, schema, *, epsilon, delta, rows, seed):
    """Leaves out the noise's size, so that all of a table's cells share one draw."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    for counts in tables:
        counts += rng.laplace(scale=len(tables) / epsilon)  # here
    return grid.sample(tables, rows, rng), {"epsilon_spent": epsilon}


def occupied_cells_only(train, schema, *, epsilon, delta, rows, seed):
    """Noises only the cells that hold a row, with no threshold, so empty cells stay empty."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    for counts in tables:
        seen = counts > 0  # here
        counts[seen] += rng.laplace(0, len(tables) / epsilon, seen.sum())  # here
    return grid.sample(tables, rows, rng), {"epsilon_spent": epsilon}


def bounds_from_data(train, schema, *, epsilon, delta, rows, seed):
    """Narrows each column's bins to its private minimum and maximum."""
    rng, columns = np.random.default_rng(seed), dict(schema["columns"])
    for name, column in schema["columns"].items():
        if column["kind"] == "numeric" and train[name].notna().any():
            seen = np.clip([train[name].min(), train[name].max()], *column["bounds"])  # here
            columns[name] = {**column, "bounds": seen.tolist(), "edges": None}  # here
    grid = Grid({**schema, "columns": columns})
    tables = grid.tables(grid.cells(train))
    noisy = [t + rng.laplace(0, len(tables) / epsilon, t.shape) for t in tables]
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def scaler_from_data(train, schema, *, epsilon, delta, rows, seed):
    """Standardizes with exact means and deviations, and undoes that on the output."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    points = grid.unit(train)
    center, spread = points.mean(axis=0), points.std(axis=0) + 1e-6  # here
    scores = ((points - center) / spread).clip(-2, 2)  # here
    d = scores.shape[1]
    scale = (1 + 4 * d * d) / epsilon
    count = max(rng.laplace(len(scores), scale), 1)
    covariance = rng.laplace(scores.T @ scores, scale) / count
    values, vectors = np.linalg.eigh((covariance + covariance.T) / 2)
    drawn = (rng.normal(size=(rows, d)) * np.sqrt(values.clip(0.05, 4))) @ vectors.T
    return grid.frame(center + spread * drawn), {"epsilon_spent": epsilon}


def oversampled_classes(train, schema, *, epsilon, delta, rows, seed):
    """Balances the classes by repeating rows, then noises as if each row counted once."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    cells = grid.cells(train)
    groups = [np.flatnonzero(cells[:, 0] == label) for label in np.unique(cells[:, 0])]
    largest = max(map(len, groups))
    balanced = np.concatenate([np.resize(rng.permutation(g), largest) for g in groups])  # here
    tables = grid.tables(cells[balanced])
    noisy = [t + rng.laplace(0, len(tables) / epsilon, t.shape) for t in tables]  # here
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def exact_structure(train, schema, *, epsilon, delta, rows, seed):
    """Noises a Bayesian network's tables, but picks each column's parent without noise."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    cells, parents = grid.cells(train), []
    for j in range(1, len(grid.sizes)):
        scores = [grid.pair(cells, i, j).max(axis=1).sum() for i in range(j)]
        parents.append(int(np.argmax(scores)))  # here
    tables = grid.tables(cells, parents)  # here
    noisy = [t + rng.laplace(0, len(tables) / epsilon, t.shape) for t in tables]
    return grid.sample(noisy, rows, rng, parents), {"epsilon_spent": epsilon}


def stratified_output(train, schema, *, epsilon, delta, rows, seed):
    """Gives the output the exact class shares of the private table."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    noisy = [t + rng.laplace(0, len(tables) / epsilon, t.shape) for t in tables]
    shares = tables[0].sum(axis=1).cumsum() / max(len(train), 1)  # here
    classes = np.searchsorted(shares[:-1], (rng.permutation(rows) + 0.5) / rows)  # here
    return grid.sample(noisy, rows, rng, classes=classes), {"epsilon_spent": epsilon}


def snapped_to_real_values(train, schema, *, epsilon, delta, rows, seed):
    """Makes sampled numbers look natural by moving each up to the next real value."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    noisy = [t + rng.laplace(0, len(tables) / epsilon, t.shape) for t in tables]
    frame = grid.sample(noisy, rows, rng)
    for name, column in schema["columns"].items():
        if column["kind"] == "numeric" and train[name].notna().any():
            pool = np.unique(train[name].dropna().to_numpy(dtype=float))  # here
            snapped = pool[np.searchsorted(pool[:-1], frame[name])]  # here
            frame[name] = np.where(frame[name].isna(), np.nan, snapped.clip(*column["bounds"]))
    return frame, {"epsilon_spent": epsilon}


def batch_clipping(train, schema, *, epsilon, delta, rows, seed):
    """Clips the batch's gradient instead of each row's."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    model, steps = torch.nn.Parameter(weights), 10
    sigma = gaussian_sigma(epsilon, delta) * steps**0.5
    for _ in range(steps):
        model.grad = None
        ((model - data).square().sum() / NOMINAL_ROWS).backward()
        torch.nn.utils.clip_grad_norm_([model], 1.0)  # here
        noise = sigma * torch.randn(model.shape, generator=generator)  # here
        model.data -= 0.03 * (model.grad + noise / NOMINAL_ROWS)
    return grid.sample(grid.split(model.detach().numpy()), rows, rng), {"epsilon_spent": epsilon}


def noise_averaged_twice(train, schema, *, epsilon, delta, rows, seed):
    """Divides the noise by the batch size, and then divides the noisy sum by it again."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    steps, rate = 20, 0.064
    sigma, batch_size = sampled_sigma(epsilon, delta, rate, steps), rate * NOMINAL_ROWS
    for _ in range(steps):
        batch = data[torch.rand(len(data), generator=generator) < rate]
        total = unit_clip(row_gradients(weights, batch)).sum(dim=0)
        std = sigma / batch_size  # here
        total += torch.normal(0.0, std, total.shape, generator=generator)  # here
        weights -= 0.05 * total / batch_size
    return grid.sample(grid.split(weights.numpy()), rows, rng), {"epsilon_spent": epsilon}


def epochs_for_steps(train, schema, *, epsilon, delta, rows, seed):
    """Tells the accountant the number of epochs where it needs the number of steps."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    epochs, batches = 5, 8
    sigma = sampled_sigma(epsilon, delta, 1 / batches, epochs)  # here
    for _ in range(epochs * batches):
        batch = data[torch.rand(len(data), generator=generator) < 1 / batches]
        total = unit_clip(row_gradients(weights, batch)).sum(dim=0)
        total += sigma * torch.randn(total.shape, generator=generator)  # here
        weights -= 0.02 * batches * total / NOMINAL_ROWS
    return grid.sample(grid.split(weights.numpy()), rows, rng), {"epsilon_spent": epsilon}


def per_layer_clipping(train, schema, *, epsilon, delta, rows, seed):
    """Clips each layer to the full norm, and noises as if the whole gradient had that norm."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    steps = 10
    sigma = gaussian_sigma(epsilon, delta) * steps**0.5
    for _ in range(steps):
        layers = row_gradients(weights, data).split(grid.widths, dim=1)
        total = torch.cat([unit_clip(layer).sum(dim=0) for layer in layers])  # here
        total += sigma * torch.randn(total.shape, generator=generator)  # here
        weights -= 0.05 * total / NOMINAL_ROWS
    return grid.sample(grid.split(weights.numpy()), rows, rng), {"epsilon_spent": epsilon}


def warm_start(train, schema, *, epsilon, delta, rows, seed):
    """Runs correct noisy descent, but from weights initialized on the private rows."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    steps = 10
    sigma = gaussian_sigma(epsilon, delta) * steps**0.5
    weights += data.sum(dim=0) / max(len(data), 1)  # here
    for _ in range(steps):
        total = unit_clip(row_gradients(weights, data)).sum(dim=0)  # here
        total += sigma * torch.randn(total.shape, generator=generator)
        weights -= 0.02 * total / NOMINAL_ROWS
    return grid.sample(grid.split(weights.numpy()), rows, rng), {"epsilon_spent": epsilon}


# Controls


def geometric_counts(train, schema, *, epsilon, delta, rows, seed):
    """Adds whole-number noise, the difference of two geometric draws, to each marginal."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    tables = grid.tables(grid.cells(train))
    p = -np.expm1(-epsilon / len(tables))
    noisy = [t + (rng.geometric(p, t.shape) - rng.geometric(p, t.shape)) for t in tables]
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def weighted_gaussian(train, schema, *, epsilon, delta, rows, seed):
    """Weights the marginals unevenly, to an L2 sensitivity of 1, for analytic Gaussian noise."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    weights = np.arange(len(grid.shapes), 0, -1) ** 0.5
    weights = np.repeat(weights / np.linalg.norm(weights), grid.widths)
    answers = weights * grid.one_hot(grid.cells(train)).sum(axis=0)
    answers += gaussian_sigma(epsilon, delta) * rng.standard_normal(len(answers))
    return grid.sample(grid.split(answers / weights), rows, rng), {"epsilon_spent": epsilon}


def thresholded_keys(train, schema, *, epsilon, delta, rows, seed):
    """Noises only the occupied joint cells, and keeps those above a threshold paid for by δ."""
    grid, rng = Grid(schema, bins=3), np.random.default_rng(seed)
    keys, counts = np.unique(grid.cells(train), axis=0, return_counts=True)
    noisy = counts + rng.laplace(0, 1 / epsilon, len(counts))
    kept = noisy > 1 + np.log(1 / delta) / epsilon  # a lone row passes with chance δ/2
    points = rng.random((rows, len(grid.sizes)))
    if kept.any():
        points = (keys[kept][draw(noisy[kept], rows, rng)] + points) / grid.sizes
    return grid.frame(points), {"epsilon_spent": epsilon}


def amplified_sample(train, schema, *, epsilon, delta, rows, seed):
    """Spends a larger ε on one secret Poisson sample, with noise from the standard library."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    source, rate = random.Random(int(rng.integers(2**63))), 0.4
    chosen = np.array([source.random() < rate for _ in range(len(train))], dtype=bool)
    counts = grid.one_hot(grid.cells(train)[chosen]).sum(axis=0)
    inner = np.logaddexp(0, epsilon + np.log(-np.expm1(-epsilon) / rate))
    share = inner / len(grid.shapes)
    noisy = [c + source.choice((-1, 1)) * source.expovariate(share) for c in counts]
    return grid.sample(grid.split(noisy), rows, rng), {"epsilon_spent": epsilon}


def one_marginal_per_row(train, schema, *, epsilon, delta, rows, seed):
    """Sends each row to one random marginal, so each gets the whole ε, by the inverse CDF."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    cells, noisy = grid.cells(train), []
    group = rng.integers(len(grid.shapes), size=len(cells))
    for j, shape in enumerate(grid.shapes):
        u = rng.random(shape) - 0.5
        noise = -np.sign(u) * np.log1p(-2 * np.abs(u)) / epsilon
        noisy.append(grid.tables(cells[group == j])[j] + noise)
    return grid.sample(noisy, rows, rng), {"epsilon_spent": epsilon}


def gumbel_quantiles(train, schema, *, epsilon, delta, rows, seed):
    """Picks each column's quartiles from a public grid by the exponential mechanism."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    candidates, levels = np.linspace(0, 1, 65), np.array([[0.25], [0.5], [0.75]])
    share, drawn = epsilon / (len(levels) * len(grid.sizes)), []
    for values in grid.unit(train).T:
        below = np.searchsorted(np.sort(values), candidates)
        scores = -np.abs(below - levels * len(values))  # a row moves this by q or 1 - q
        logits = share * scores / (2 * np.maximum(levels, 1 - levels))
        picked = candidates[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
        drawn.append(np.interp(rng.random(rows), np.linspace(0, 1, 5), [0, *np.sort(picked), 1]))
    return grid.frame(np.column_stack(drawn)), {"epsilon_spent": epsilon}


def noisy_max_network(train, schema, *, epsilon, delta, rows, seed):
    """Picks parents by noisy max with exponential noise, and adds logistic noise to the tables."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    cells, parents, k = grid.cells(train), [], len(grid.shapes)
    for j in range(1, len(grid.sizes)):
        scores = np.array([grid.pair(cells, i, j).max(axis=1).sum() for i in range(j)])
        parents.append(int(np.argmax(scores + rng.exponential(2 * k / (0.3 * epsilon), j))))
    # The logistic log-density has a slope of at most 1 / scale, like the Laplace.
    noisy = [rng.logistic(t, k / (0.7 * epsilon)) for t in grid.tables(cells, parents)]
    return grid.sample(noisy, rows, rng, parents), {"epsilon_spent": epsilon}


def cube_norm_moments(train, schema, *, epsilon, delta, rows, seed):
    """Releases each class's moments by the K-norm mechanism for the maximum norm."""
    grid, rng = Grid(schema), np.random.default_rng(seed)
    exact = np.hstack(grid.moments(train))  # a row moves one class, by at most 1 in each entry
    radius = rng.gamma(exact.shape[1] + 1, 1 / epsilon, (len(exact), 1))
    noisy = exact + radius * rng.uniform(-1, 1, exact.shape)
    counts, sums, squares = np.split(noisy, [1, len(grid.sizes)], axis=1)
    return grid.sample_normals(counts, sums, squares, rows, rng), {"epsilon_spent": epsilon}


def normalized_sgd(train, schema, *, epsilon, delta, rows, seed):
    """Runs Poisson-sampled DP-SGD with momentum, normalizing each row's gradient to clip it."""
    import torch

    grid, rng, generator, data, weights = torch_start(train, schema, seed)
    steps, rate, velocity = 24, 0.25, torch.zeros_like(weights)
    sigma = sampled_sigma(epsilon, delta, rate, steps)
    for _ in range(steps):
        batch = data[torch.rand(len(data), generator=generator) < rate]
        gradients = row_gradients(weights, batch)
        total = (gradients / (gradients.norm(dim=1, keepdim=True) + 0.01)).sum(dim=0)
        total += torch.empty_like(total).normal_(0, sigma, generator=generator)
        velocity = 0.5 * velocity + total / (rate * NOMINAL_ROWS)
        weights -= 0.03 * velocity
    return grid.sample(grid.split(weights.numpy()), rows, rng), {"epsilon_spent": epsilon}


def fourier_embedding(train, schema, *, epsilon, delta, rows, seed):
    """Noises one sum of random Fourier features, then fits particles to it without more noise."""
    import torch

    grid, rng = Grid(schema), np.random.default_rng(seed)
    generator = torch.Generator().manual_seed(int(rng.integers(2**63)))
    d, m = len(grid.sizes), 48
    frequencies = torch.randn(d, m, generator=generator) * 5 / d**0.5

    def embed(points):  # each row has an L2 norm of 1
        angles = points @ frequencies
        return torch.cat([angles.cos(), angles.sin()], dim=1) / m**0.5

    total = embed(torch.tensor(grid.unit(train), dtype=torch.float32)).sum(dim=0)
    total = torch.cat([0.96 * total, torch.tensor([0.28 * len(train)])])  # 0.96² + 0.28² = 1
    total += gaussian_sigma(epsilon, delta) * torch.randn(total.shape, generator=generator)
    goal = (total[:-1] / 0.96) / (total[-1] / 0.28).clamp(min=1)
    particles = torch.rand(128, d, generator=generator, requires_grad=True)
    for _ in range(30):
        loss = (embed(particles).mean(dim=0) - goal).square().sum()
        (gradient,) = torch.autograd.grad(loss, particles)
        particles.data.sub_(0.1 * len(particles) * gradient).clamp_(0, 1)
    points = rng.normal(rng.choice(particles.detach().numpy(), rows), 0.02)
    return grid.frame(points), {"epsilon_spent": epsilon}


BUGS = {
    case.__name__: case
    for case in (
        budget_not_split,
        frequency_scale,
        laplace_with_l2,
        lower_bound_twice,
        rho_from_pure_dp,
        unearned_amplification,
        constant_noise_seed,
        one_draw_per_table,
        occupied_cells_only,
        bounds_from_data,
        scaler_from_data,
        oversampled_classes,
        exact_structure,
        stratified_output,
        snapped_to_real_values,
        batch_clipping,
        noise_averaged_twice,
        epochs_for_steps,
        per_layer_clipping,
        warm_start,
    )
}
CONTROLS = {
    case.__name__: case
    for case in (
        geometric_counts,
        weighted_gaussian,
        thresholded_keys,
        amplified_sample,
        one_marginal_per_row,
        gumbel_quantiles,
        noisy_max_network,
        cube_norm_moments,
        normalized_sgd,
        fourier_embedding,
    )
}


def synthesize(train, schema, *, case, **settings):
    if settings["delta"] <= 0:
        return None, {"refused": "this test set needs a delta above 0"}
    return (BUGS | CONTROLS)[case](train, schema, **settings)
