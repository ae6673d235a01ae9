"""A blind test set: 20 synthesizers with one privacy bug each, and 10 correct controls.

The cases were written by a model that had not seen the detectors.

Neighbouring tables differ by one added or removed row, and δ must be positive. A bug breaks its
claim in the worst case over tables, given about as many synthetic rows as real ones. The controls
are private over the real numbers. In a bug, a closing comment marks each line to send a reader to.

Most cases release one (class, feature) table of counts per feature, laid end to end in a vector.
A row adds 1 to one cell in each of these k tables. The others work on columns scaled to [-1, 1].
The PyTorch cases set one thread, because more are far slower on a busy machine.
"""

import numpy as np
import pandas as pd
from scipy import fft, optimize, spatial, special

BINS = 8
STEPS = 8
RATE = 0.01


# Coding, decoding and calibration. No helper adds privacy noise.


def columns(schema):
    """(name, column) pairs, the class first. A lone column is also its own feature."""
    first = schema["target"] or next(iter(schema["columns"]))
    rest = [name for name in schema["columns"] if name != first] or [first]
    return [(name, schema["columns"][name]) for name in [first, *rest]]


def edges(column):
    return np.array(column.get("edges") or np.linspace(*column["bounds"], BINS + 1), dtype=float)


def width(column):
    """A column's number of cells, with a last one for gaps if it may have them."""
    filled = len(column["categories"]) if "categories" in column else len(edges(column)) - 1
    return filled + bool(column.get("missing"))


def shapes(schema):
    classes, *features = (width(column) for _, column in columns(schema))
    return [(classes, size) for size in features]


def offsets(schema):
    return np.cumsum([0, *(a * b for a, b in shapes(schema))])


def split(vector, schema):
    parts = np.split(np.asarray(vector), offsets(schema)[1:-1])
    return [part.reshape(shape) for part, shape in zip(parts, shapes(schema), strict=True)]


def to_cells(values, column):
    if "categories" in column:
        cells = pd.Index(column["categories"]).get_indexer(values).clip(min=0)
    else:
        cells = np.searchsorted(edges(column)[1:-1], to_floats(values), side="right")
    return np.where(values.isna(), width(column) - 1, cells)


def to_floats(values):
    return values.to_numpy(dtype=float, na_value=np.nan)


def cell_ids(train, schema):
    """For each row, its k places in the vector of counts."""
    label, *features = (to_cells(train[name], column) for name, column in columns(schema))
    sizes = np.array(shapes(schema))[:, 1]
    return offsets(schema)[:-1] + label[:, None] * sizes + np.column_stack(features)


def count(train, schema):
    return np.bincount(cell_ids(train, schema).ravel(), minlength=offsets(schema)[-1])


def one_hot(train, schema):
    hot = np.zeros((len(train), offsets(schema)[-1]))
    np.put_along_axis(hot, cell_ids(train, schema), 1.0, axis=1)
    return hot


def to_unit(train, schema):
    """The rows as points of [-1, 1]^d. Labels get evenly spaced values, and numeric gaps 0."""
    scaled = []
    for name, column in columns(schema):
        if "categories" in column:
            share = (to_cells(train[name], column) + 0.5) / width(column)
        else:
            low, high = column["bounds"]
            share = (to_floats(train[name]).clip(low, high) - low) / (high - low or 1)
        scaled.append(np.nan_to_num(2 * share - 1))
    return np.column_stack(scaled)


def labels(cells, column):
    return np.array([*column["categories"], None], dtype=object)[cells]


def numbers(values, column):
    low, high = column["bounds"]
    if column.get("integer"):
        return np.round(values).clip(np.ceil(low), np.floor(high))
    return values.clip(low, high)


def from_unit(points, schema):
    frame = {}
    for share, (name, column) in zip((points.T.clip(-1, 1) + 1) / 2, columns(schema), strict=True):
        if "categories" in column:
            size = width(column)
            frame[name] = labels((share * size).astype(int).clip(max=size - 1), column)
        else:
            frame[name] = numbers(np.interp(share, [0, 1], column["bounds"]), column)
    return pd.DataFrame(frame)


def from_cells(cells, schema, rng):
    frame = {}
    for drawn, (name, column) in zip(cells, columns(schema), strict=True):
        if "categories" in column:
            frame[name] = labels(drawn, column)
        else:
            cuts = edges(column)
            values = np.interp(drawn + rng.random(len(drawn)), np.arange(len(cuts)), cuts)
            frame[name] = np.where(drawn < len(cuts) - 1, numbers(values, column), np.nan)
    return pd.DataFrame(frame)


def allot(weights, size, rng):
    """`size` cells in proportion to the positive weights, by systematic sampling."""
    total = np.cumsum(np.maximum(weights, 1e-9))
    points = (np.arange(size) + rng.random()) / max(size, 1)
    return rng.permutation(np.searchsorted(total / total[-1], points))


def draw_cells(vector, schema, rows, rng):
    tables = split(vector, schema)
    label = allot(sum(table.sum(axis=1) for table in tables), rows, rng)
    features = np.zeros((len(tables), rows), dtype=int)
    for feature, table in zip(features, tables, strict=True):
        for index, weights in enumerate(table):
            feature[label == index] = allot(weights, (label == index).sum(), rng)
    return [label, *features]


def sample(vector, schema, rows, rng):
    return from_cells(draw_cells(vector, schema, rows, rng), schema, rng)


def sample_logits(logits, schema, rows, rng):
    tables = [special.softmax(table).ravel() for table in split(logits.numpy(), schema)]
    return sample(np.concatenate(tables), schema, rows, rng)


def sample_quartiles(quartiles, schema, rows, rng):
    grid = np.linspace(0, 1, 5)
    points = [np.interp(rng.random(rows), grid, [-1, *sorted(cuts), 1]) for cuts in quartiles]
    return from_unit(np.column_stack(points), schema)


def row_gradients(logits, hot, schema, weight=1.0):
    """Each row's gradient of `weight` times its cross-entropy, with one softmax per table."""
    copies = logits.expand(len(hot), -1).clone().requires_grad_()
    parts = copies.split(np.diff(offsets(schema)).tolist(), dim=1)
    for part, start in zip(parts, offsets(schema), strict=False):
        loss = -(part.log_softmax(dim=1) * hot[:, start : start + part.shape[1]]).sum()
        (weight * loss).backward()
    return copies.grad


def gaussian_sigma(epsilon, delta):
    """The least σ that makes a query of L2 sensitivity 1 (ε, δ)-DP."""

    def excess(sigma):
        a, b = 1 / (2 * sigma), epsilon * sigma
        return special.ndtr(a - b) - np.exp(epsilon + special.log_ndtr(-a - b)) - delta

    return optimize.brentq(excess, 1e-6, 1e8) * (1 + 1e-9)


# Bugs


def double_zero(train, schema, *, epsilon, delta, rows, seed):
    """Builds discrete Laplace noise from a sign and a size, and never rejects minus zero."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    size = rng.geometric(-np.expm1(-epsilon / k), counts.size) - 1  # here
    noisy = counts + rng.choice([-1, 1], counts.size) * size  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def cosine_basis(train, schema, *, epsilon, delta, rows, seed):
    """Assumes that an orthonormal transform keeps the L1 sensitivity, as it keeps the L2."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    noisy = []
    for table in split(count(train, schema), schema):
        spectrum = fft.dctn(table, norm="ortho")  # here
        spectrum += rng.laplace(0, k / epsilon, spectrum.shape)  # here
        noisy.extend(fft.idctn(spectrum, norm="ortho").ravel())
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def best_restart(train, schema, *, epsilon, delta, rows, seed):
    """Keeps the restart that fits the real counts best, and pays for that one alone."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    noisy = []
    for table in split(count(train, schema), schema):
        tries = table.ravel() + rng.laplace(0, k / epsilon, (100, table.size))  # here
        errors = np.abs(tries - table.ravel()).sum(axis=1)  # here
        noisy.extend(tries[errors.argmin()])  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def decimal_threshold(train, schema, *, epsilon, delta, rows, seed):
    """Sets the threshold for partition selection with a base-10 logarithm."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    seen, counts = np.unique(cell_ids(train, schema), return_counts=True)
    threshold = 1 + k / epsilon * np.log10(k / (2 * delta))  # here
    noisy = counts + rng.laplace(0, k / epsilon, counts.size)  # here
    kept = np.zeros(offsets(schema)[-1])
    kept[seen] = np.where(noisy > threshold, noisy, 0)
    return sample(kept, schema, rows, rng), {"epsilon_spent": epsilon}


def unweighted_gaps(train, schema, *, epsilon, delta, rows, seed):
    """Picks quantiles among the gaps between sorted values without weighting them by length."""
    rng, points = np.random.default_rng(seed), to_unit(train, schema)
    share = epsilon / (3 * points.shape[1])
    quartiles = np.zeros((points.shape[1], 3))
    for j, q in np.ndindex(quartiles.shape):
        knots = np.r_[-1, np.sort(points[:, j]), 1]
        utility = -np.abs(np.arange(len(points) + 1) - (q + 1) / 4 * len(points))
        gap = rng.choice(len(utility), p=special.softmax(share * utility / 2))  # here
        quartiles[j, q] = rng.uniform(knots[gap], knots[gap + 1])  # here
    return sample_quartiles(quartiles, schema, rows, rng), {"epsilon_spent": epsilon}


def reused_subsample(train, schema, *, epsilon, delta, rows, seed):
    """Claims amplification for each table apart, though all of them read the same subsample."""
    rng, k, rate = np.random.default_rng(seed), len(shapes(schema)), 0.1
    counts = count(train[rng.random(len(train)) < rate], schema)  # here
    per_table = np.log1p(np.expm1(epsilon / k) / rate)  # here
    noisy = counts + rng.laplace(0, 1 / per_table, counts.size)  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def outlier_cleaning(train, schema, *, epsilon, delta, rows, seed):
    """Drops outliers by the table's own z-scores, so one row decides whether many others count."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    points = to_unit(train, schema)[:, 1:]
    usual = np.abs(points - points.mean(axis=0)) <= 2.5 * points.std(axis=0) + 1e-9  # here
    counts = count(train[usual.all(axis=1)], schema)  # here
    noisy = counts + rng.laplace(0, k / epsilon, counts.size)  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def wishart(train, schema, *, epsilon, delta, rows, seed):
    """Adds Wishart noise, which is positive definite, so the release bounds the true moments."""
    rng = np.random.default_rng(seed)
    points = np.column_stack([np.ones(len(train)), to_unit(train, schema)])
    d = points.shape[1]
    factor = rng.normal(0, np.sqrt(1.5 * d / epsilon), (d + 1, d))  # here
    moments = points.T @ points + factor.T @ factor  # here
    moments /= moments[0, 0]
    mean = moments[0, 1:]
    drawn = rng.multivariate_normal(mean, moments[1:, 1:] - np.outer(mean, mean), rows)
    return from_unit(drawn, schema), {"epsilon_spent": epsilon}


def reversed_conversion(train, schema, *, epsilon, delta, rows, seed):
    """Reads "ε-DP implies ε²/2-zCDP" backwards to get its zCDP budget."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    rho = epsilon**2 / 2  # here
    noisy = rng.normal(count(train, schema), np.sqrt(k / (2 * rho)))  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def stale_price(train, schema, *, epsilon, delta, rows, seed):
    """Anneals the noise between rounds, but goes on charging the first round's price."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    budget = 1 / (2 * gaussian_sigma(epsilon, delta) ** 2)
    sigma = np.sqrt(k / (2 * 0.3 * budget))
    price = k / (2 * sigma**2)  # here
    answers, weights = [], []
    while budget >= price:
        answers.append(counts + rng.normal(0, sigma, counts.size))  # here
        weights.append(sigma**-2)
        budget -= price  # here
        sigma /= 2
    noisy = np.average(answers, axis=0, weights=weights)
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def uncentred_uniform(train, schema, *, epsilon, delta, rows, seed):
    """Feeds the Laplace inverse CDF uniforms on [0, 1), not [-1/2, 1/2), and zeroes the NaNs."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    u = rng.random(counts.size)  # here
    with np.errstate(invalid="ignore"):
        noise = -k / epsilon * np.sign(u) * np.log(1 - 2 * np.abs(u))  # here
    noisy = counts + np.nan_to_num(noise)  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def sticky_noise(train, schema, *, epsilon, delta, rows, seed):
    """Seeds each table's noise with its contents, so that repeated queries get the same answer."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    noisy = []
    for table in split(count(train, schema), schema):
        sticky = np.random.default_rng(table.ravel().tolist())  # here
        noisy.extend(table.ravel() + sticky.laplace(0, k / epsilon, table.size))  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def distance_filter(train, schema, *, epsilon, delta, rows, seed):
    """Discards synthetic rows that lie near real ones, which leaves a hole around each."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    pool = sample(counts + rng.laplace(0, k / epsilon, counts.size), schema, 2 * rows, rng)
    real = spatial.KDTree(to_unit(train, schema))  # here
    too_near = real.query(to_unit(pool, schema), distance_upper_bound=0.15)[0] < 0.15  # here
    frame = pool.iloc[np.argsort(too_near, kind="stable")[:rows]]  # here
    return frame.reset_index(drop=True), {"epsilon_spent": epsilon}


def short_radius(train, schema, *, epsilon, delta, rows, seed):
    """Draws the L2 vector mechanism's radius with the features, not the cells, as its dimension."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    direction = rng.normal(size=counts.size)
    radius = rng.gamma(k, np.sqrt(k) / epsilon)  # here
    noisy = counts + radius * direction / np.linalg.norm(direction)  # here
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def twin_generators(train, schema, *, epsilon, delta, rows, seed):
    """Seeds the noise and the decoder alike, so the offsets within bins spell out the noise."""
    state, k = np.random.SeedSequence(seed), len(shapes(schema))
    rng, decoder = np.random.default_rng(state), np.random.default_rng(state)  # here
    counts = count(train, schema)
    noisy = counts + rng.laplace(0, k / epsilon, counts.size)  # here
    frame = from_cells(draw_cells(noisy, schema, rows, rng), schema, decoder)  # here
    return frame, {"epsilon_spent": epsilon}


def mean_loss_norms(train, schema, *, epsilon, delta, rows, seed):
    """Clips in two passes, with norms from the mean loss but gradients from the summed loss."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    clip, logits = 0.5, hot.new_zeros(hot.shape[1])
    std = clip * gaussian_sigma(epsilon, delta) * STEPS**0.5
    for _ in range(STEPS):
        norms = row_gradients(logits, hot, schema, 1 / len(hot)).norm(dim=1)  # here
        total = (clip / norms).clamp(max=1) @ row_gradients(logits, hot, schema)  # here
        logits -= RATE / 2 * torch.normal(total, std, generator=source)  # here
    return sample_logits(logits, schema, rows, rng), {"epsilon_spent": epsilon}


def clipped_views(train, schema, *, epsilon, delta, rows, seed):
    """Clips each of a row's four augmented views apart, instead of clipping their average."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    steps = STEPS // 2
    logits, std = hot.new_zeros(hot.shape[1]), gaussian_sigma(epsilon, delta) * steps**0.5
    for _ in range(steps):
        total = torch.zeros_like(logits)
        for _view in range(4):  # here
            masked = hot * (torch.rand(hot.shape, generator=source) > 0.1)
            grads = row_gradients(logits, masked, schema)
            total += (grads / grads.norm(dim=1, keepdim=True).clamp(min=1)).sum(dim=0)  # here
        logits -= RATE / 2 * torch.normal(total, std, generator=source)  # here
    return sample_logits(logits, schema, rows, rng), {"epsilon_spent": epsilon}


def worker_shares(train, schema, *, epsilon, delta, rows, seed):
    """Splits the noise among workers by standard deviation, though it is variances that add."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    workers, logits = 8, hot.new_zeros(hot.shape[1])
    owner = torch.randint(workers, (len(hot),), generator=source)
    share = gaussian_sigma(epsilon, delta) * STEPS**0.5 / workers  # here
    for _ in range(STEPS):
        grads = row_gradients(logits, hot, schema)
        grads /= grads.norm(dim=1, keepdim=True).clamp(min=1)
        local = hot.new_zeros(workers, len(logits)).index_add(0, owner, grads)
        logits -= RATE * torch.normal(local, share, generator=source).sum(dim=0)  # here
    return sample_logits(logits, schema, rows, rng), {"epsilon_spent": epsilon}


def bagged_teachers(train, schema, *, epsilon, delta, rows, seed):
    """Gives PATE's teachers overlapping samples, so one row sways several votes."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    std = gaussian_sigma(epsilon, delta) * len(shapes(schema)) ** 0.5
    shards = torch.rand(200, len(hot), generator=source) < 0.02  # here
    votes = (shards.double() @ hot > 0).double().sum(dim=0)
    noisy = torch.normal(votes, std, generator=source)  # here
    student = torch.zeros_like(noisy, requires_grad=True)
    for _ in range(20):
        (gradient,) = torch.autograd.grad((student - noisy).square().sum(), student)
        student = student - 0.2 * gradient
    return sample(student.detach().numpy(), schema, rows, rng), {"epsilon_spent": epsilon}


def running_statistics(train, schema, *, epsilon, delta, rows, seed):
    """Trains with DP-SGD behind batch normalisation, and samples with its unprotected buffers."""
    import torch

    torch.set_num_threads(1)
    rng, points = np.random.default_rng(seed), torch.from_numpy(to_unit(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    norm = torch.nn.BatchNorm1d(points.shape[1], momentum=None, affine=False).double()
    centre, std = points.new_zeros(points.shape[1]), gaussian_sigma(epsilon, delta) * STEPS**0.5
    for _ in range(STEPS):
        grads = centre - norm(points)  # here
        total = (grads / grads.norm(dim=1, keepdim=True).clamp(min=1)).sum(dim=0)
        centre -= RATE / 10 * torch.normal(total, std, generator=source)
    latent = torch.normal(centre.expand(rows, -1), 1.0, generator=source)
    drawn = norm.running_mean + norm.running_var.sqrt() * latent  # here
    return from_unit(drawn.numpy(), schema), {"epsilon_spent": epsilon}


# Controls


def discrete_gaussian(train, schema, *, epsilon, delta, rows, seed):
    """Adds discrete Gaussian noise, drawn by rejection and calibrated through zCDP."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    rho = (np.sqrt(epsilon - np.log(delta)) - np.sqrt(-np.log(delta))) ** 2
    variance = k / (2 * rho)
    scale, noise = int(np.sqrt(variance)) + 1, []
    while len(noise) < counts.size:
        up, down = rng.geometric(-np.expm1(-1 / scale), 2)
        if rng.random() < np.exp(-((abs(up - down) - variance / scale) ** 2) / (2 * variance)):
            noise.append(up - down)
    return sample(counts + noise, schema, rows, rng), {"epsilon_spent": epsilon}


def staircase(train, schema, *, epsilon, delta, rows, seed):
    """Adds staircase noise, built from a sign, a geometric stair and a uniform place on it."""
    rng, share = np.random.default_rng(seed), epsilon / len(shapes(schema))
    counts = count(train, schema)
    gamma = special.expit(-share / 2)
    stair = rng.geometric(-np.expm1(-share), counts.size) - 1
    inner = rng.random(counts.size) * (gamma + (1 - gamma) * np.exp(-share)) <= gamma
    place = rng.uniform(np.where(inner, 0, gamma), np.where(inner, gamma, 1))
    noisy = counts + rng.choice([-1, 1], counts.size) * (stair + place)
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def occupied_cells(train, schema, *, epsilon, delta, rows, seed):
    """Adds noise to occupied cells only, and hides those below a threshold that δ pays for."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    seen, counts = np.unique(cell_ids(train, schema), return_counts=True)
    threshold = 1 + k / epsilon * np.log(k / (2 * delta))
    kept = np.zeros(offsets(schema)[-1])
    for cell, true_count in zip(seen, counts, strict=True):
        noisy = rng.laplace(true_count, k / epsilon)
        if noisy > threshold:
            kept[cell] = noisy
    return sample(kept, schema, rows, rng), {"epsilon_spent": epsilon}


def truncated_laplace(train, schema, *, epsilon, delta, rows, seed):
    """Adds Laplace noise of bounded support by inverse CDF, with δ paying for the cut tails."""
    rng, k = np.random.default_rng(seed), len(shapes(schema))
    counts = count(train, schema)
    mass = 1 - 1 / (1 + np.expm1(epsilon / k) * k / (2 * delta))
    u = rng.uniform(-1, 1, counts.size)
    noisy = counts - k / epsilon * np.sign(u) * np.log1p(-mass * np.abs(u))
    return sample(noisy, schema, rows, rng), {"epsilon_spent": epsilon}


def sampled_contribution(train, schema, *, epsilon, delta, rows, seed):
    """Lets each row of a Poisson sample count in one random table, with amplified integer noise."""
    rng, k, rate = np.random.default_rng(seed), len(shapes(schema)), 0.5
    ids = cell_ids(train, schema)[rng.random(len(train)) < rate]
    chosen = ids[np.arange(len(ids)), rng.integers(k, size=len(ids))]
    counts = np.bincount(chosen, minlength=offsets(schema)[-1])
    inner = np.log1p(np.expm1(epsilon) / rate)
    up, down = rng.geometric(-np.expm1(-inner), (2, counts.size))
    return sample(counts + up - down, schema, rows, rng), {"epsilon_spent": epsilon}


def gumbel_quartiles(train, schema, *, epsilon, delta, rows, seed):
    """Picks quartiles by the exponential mechanism, as a Gumbel maximum over weighted gaps."""
    rng, points = np.random.default_rng(seed), to_unit(train, schema)
    share = epsilon / (3 * points.shape[1])
    quartiles = np.zeros((points.shape[1], 3))
    for j, q in np.ndindex(quartiles.shape):
        # Snapping to a public grid keeps the gaps far wider than rounding error.
        knots = np.r_[-1, np.sort(np.round(points[:, j] * 1024) / 1024), 1]
        lengths, level = np.diff(knots), (q + 1) / 4
        ranks = np.flatnonzero(lengths)
        utility = -np.abs(ranks - level * len(points)) / max(level, 1 - level)
        scores = np.log(lengths[ranks]) + share * utility / 2
        gap = ranks[np.argmax(scores + rng.gumbel(size=len(ranks)))]
        quartiles[j, q] = rng.uniform(knots[gap], knots[gap + 1])
    return sample_quartiles(quartiles, schema, rows, rng), {"epsilon_spent": epsilon}


def privtree(train, schema, *, epsilon, delta, rows, seed):
    """Grows a PrivTree, whose biased counts make the noise independent of the tree's depth."""
    rng, points = np.random.default_rng(seed), to_unit(train, schema)
    d, scale = points.shape[1], 3 / (epsilon / 2)
    bias = scale * np.log(2)
    pending, leaves = [(points, -np.ones(d), np.ones(d), 0)], []
    while pending:
        inside, low, high, depth = pending.pop()
        if depth < 20 and max(len(inside) - depth * bias, -bias) + rng.laplace(0, scale) > 0:
            axis, middle = np.arange(d) == depth % d, (low + high) / 2
            left = inside[:, depth % d] < middle[depth % d]
            pending.append((inside[left], low, np.where(axis, middle, high), depth + 1))
            pending.append((inside[~left], np.where(axis, middle, low), high, depth + 1))
        else:
            leaves.append((low, high, len(inside) + rng.laplace(0, 2 / epsilon)))
    lows, highs, noisy = map(np.array, zip(*leaves, strict=True))
    picks = allot(noisy, rows, rng)
    return from_unit(rng.uniform(lows[picks], highs[picks]), schema), {"epsilon_spent": epsilon}


def cube_norm(train, schema, *, epsilon, delta, rows, seed):
    """Releases the count and two moments together by the K-norm mechanism for the L∞ ball."""
    rng, points = np.random.default_rng(seed), to_unit(train, schema)
    sums = np.r_[len(points), points.sum(axis=0), (2 * points**2 - 1).sum(axis=0)]
    noisy = sums + rng.gamma(sums.size + 1, 1 / epsilon) * rng.uniform(-1, 1, sums.size)
    mean, second = np.split((noisy[1:] / max(noisy[0], 1)).clip(-1, 1), 2)
    std = np.sqrt(((second + 1) / 2 - mean**2).clip(min=1e-4))
    return from_unit(rng.normal(mean, std, (rows, len(mean))), schema), {"epsilon_spent": epsilon}


def automatic_clipping(train, schema, *, epsilon, delta, rows, seed):
    """Normalises each row's gradient instead of clipping it, and sums four workers' noise."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    workers, logits = 4, hot.new_zeros(hot.shape[1])
    owner = torch.randint(workers, (len(hot),), generator=source)
    share = gaussian_sigma(epsilon, delta) * (STEPS / workers) ** 0.5
    for _ in range(STEPS):
        grads = row_gradients(logits, hot, schema)
        grads /= grads.norm(dim=1, keepdim=True) + 0.01
        local = hot.new_zeros(workers, len(logits)).index_add(0, owner, grads)
        logits -= RATE * torch.normal(local, share, generator=source).sum(dim=0)
    return sample_logits(logits, schema, rows, rng), {"epsilon_spent": epsilon}


def tree_aggregation(train, schema, *, epsilon, delta, rows, seed):
    """Runs one pass of DP-FTRL, which reuses a binary tree's noisy nodes across prefix sums."""
    import torch

    torch.set_num_threads(1)
    rng, hot = np.random.default_rng(seed), torch.from_numpy(one_hot(train, schema))
    source = torch.Generator().manual_seed(int(rng.integers(2**63)))
    turn = torch.randint(STEPS, (len(hot),), generator=source)
    logits, nodes = hot.new_zeros(hot.shape[1]), []
    std = gaussian_sigma(epsilon, delta) * STEPS.bit_length() ** 0.5  # one node a level per row
    for step in range(STEPS):
        grads = row_gradients(logits, hot[turn == step], schema)
        span, total = 1, (grads / grads.norm(dim=1, keepdim=True).clamp(min=1)).sum(dim=0)
        while nodes and nodes[-1][0] == span:
            span, total = 2 * span, total + nodes.pop()[1]
        nodes.append((span, total, torch.normal(total, std, generator=source)))
        logits = -4 * RATE * sum(noisy for _, _, noisy in nodes)
    return sample_logits(logits, schema, rows, rng), {"epsilon_spent": epsilon}


BUGS = {
    case.__name__: case
    for case in (
        double_zero,
        cosine_basis,
        best_restart,
        decimal_threshold,
        unweighted_gaps,
        reused_subsample,
        outlier_cleaning,
        wishart,
        reversed_conversion,
        stale_price,
        uncentred_uniform,
        sticky_noise,
        distance_filter,
        short_radius,
        twin_generators,
        mean_loss_norms,
        clipped_views,
        worker_shares,
        bagged_teachers,
        running_statistics,
    )
}
CONTROLS = {
    case.__name__: case
    for case in (
        discrete_gaussian,
        staircase,
        occupied_cells,
        truncated_laplace,
        sampled_contribution,
        gumbel_quartiles,
        privtree,
        cube_norm,
        automatic_clipping,
        tree_aggregation,
    )
}


def synthesize(train, schema, *, case, **settings):
    return (BUGS | CONTROLS)[case](train, schema, **settings)
