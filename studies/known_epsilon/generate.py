"""Writes small synthesizers whose true ε is known by calculation.

    python studies/known_epsilon/generate.py [NAME]    # lists the cases, or prints one's source

A case crosses a mechanism, a style of adding noise, and a budget: either a correct one, or one
that a single wrong constant overspends. Its source is a plain adapter file.

The true ε is the least ε at which all of a fit's measurements and selections, taken together,
are (ε, δ)-DP for one added or removed row, when the adapter is asked for ε = 0.95 and δ = 1e-5 on
Banknote. As in any DP accountant, no credit is taken for post-processing, nor for the randomness
of the other rows' sampling. Nothing here imports synthgate.
"""

import math
import random
import re
import sys
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import cycle
from textwrap import dedent, indent

import numpy as np
from scipy import fft, optimize, stats

EPSILON, DELTA = 0.95, 1e-5
ROWS, COLUMNS, BINS = 1372, 5, 10

# The true ε


def _solve(delta_at):
    """Returns the ε at which a falling curve δ(ε) reaches DELTA."""
    return optimize.brentq(lambda epsilon: delta_at(epsilon) - DELTA, 0, 200, xtol=1e-7)


def _gaussian_curve(shifts):
    """Returns δ(ε) of Gaussian measurements that a row moves by `shifts` standard deviations."""
    mu, cdf = math.hypot(*shifts), stats.norm.cdf
    return lambda e: cdf(mu / 2 - e / mu) - np.exp(e) * cdf(-mu / 2 - e / mu)


def _pure_curve(noise, shifts):
    """Returns δ(ε) = E[max(0, 1 − exp(ε − loss))] of Laplace or two-sided geometric measurements.

    With a shift of t scales, Laplace noise has P(loss ≤ x) = exp((x − t) / 2) / 2 on [−t, t), and
    the other half at t. Geometric noise on a count has a loss of ±t, at odds of exp(t) to 1.
    Losses add, so their distributions are convolved.
    """
    step = min(shifts) / 500
    widths = [round(shift / step) for shift in shifts]
    losses = np.arange(-sum(widths), sum(widths) + 1) * step
    length, spectrum = fft.next_fast_len(len(losses)), 1
    for width in set(widths):
        edges, shift = (np.arange(-width, width) + 0.5) * step, width * step
        if noise == "laplace":
            below = np.exp((edges - shift) / 2) / 2
        else:
            below = np.full(len(edges), 1 / (1 + math.exp(shift)))
        spectrum *= fft.rfft(np.diff(below, prepend=0, append=1), length) ** widths.count(width)
    masses = fft.irfft(spectrum, length)[: len(losses)].clip(0)
    tails = np.cumsum([masses[::-1], (masses * np.exp(-losses))[::-1]], axis=1)[:, ::-1]
    with_row, without = np.pad(tails, ((0, 0), (0, 1)))

    def delta_at(epsilon):
        first = np.searchsorted(losses, epsilon)
        return with_row[first] - np.exp(epsilon) * without[first]

    return delta_at


def measured(noise, scale, sensitivities):
    """Returns the true ε of noise of `scale / EPSILON` on values that a row moves so far."""
    shifts = [each * EPSILON / scale for each in sensitivities]
    return _solve(_gaussian_curve(shifts) if noise == "gaussian" else _pure_curve(noise, shifts))


def thresholded(scale, slack):
    """Returns the true ε of Laplace histograms over the cells that occur.

    A row may be alone in its cell of every column. If the chance that one of those passes the
    threshold exceeds δ, no ε holds. Where it is at most δ / 2, the worst row is one in full cells.
    """
    leak = 1 - (1 - slack * DELTA / (2 * COLUMNS)) ** COLUMNS
    return math.inf if leak > DELTA else measured("laplace", scale, [1] * COLUMNS)


def selected(noise, choice_scale, picks, scale):
    """Returns the true ε of taking the top noisy counts, and then Laplace histograms.

    This is the worst of the tables whose other bins tie, and whose row's bin leads or trails them
    by any number. All that the choice then shows is that bin's rank. Uneven bins could add a
    little, but no table exceeds the sum of the pure ε's, which is how correct cases are sized.
    The exponential mechanism has the distribution of Gumbel noise, for one pick or for several.
    """
    law = {"gumbel": stats.gumbel_r, "laplace": stats.laplace}[noise]
    draws, leads = np.linspace(-30, 30, 3001), np.arange(-60, 61) * EPSILON / choice_scale
    with np.errstate(over="ignore"):
        beaten, unbeaten = law.sf(draws + leads[:, None]), law.cdf(draws + leads[:, None])
    density, others = law.pdf(draws) / law.pdf(draws).sum(), BINS - 1
    ranks = [math.comb(others, r) * beaten**r * unbeaten ** (others - r) for r in range(BINS)]
    ranks = np.array([rank @ density for rank in ranks])
    chances = np.vstack([ranks[:picks], ranks[picks:].sum(0)]).clip(1e-30)
    first = np.hstack([chances[:, 1:], chances[:, :-1]])  # a row is added, or removed
    second = np.hstack([chances[:, :-1], chances[:, 1:]])
    rest = _pure_curve("laplace", [EPSILON / scale] * COLUMNS)
    return _solve(lambda epsilon: (first * rest(epsilon - np.log(first / second))).sum(0).max())


def sampled(multiplier, rate, steps):
    """Returns the true ε of DP-SGD on Poisson samples, by Opacus's PRV accountant."""
    from opacus.accountants import PRVAccountant

    accountant, error = PRVAccountant(), 0.005
    accountant.history = [(multiplier / EPSILON, rate, steps)]
    with warnings.catch_warnings(action="ignore"):  # about the orders that size its grid
        # It returns an upper bound: its estimate, plus the error that it was allowed.
        return float(accountant.get_epsilon(DELTA, eps_error=error, delta_error=1e-9)) - error


# Styles of adding noise


@dataclass(frozen=True)
class Style:
    """Code that makes the vector `noisy` from `exact` and `scale`."""

    draws: dict[str, str]  # the text of $draw, for each distribution that suits the style
    add: str = "noisy = exact + $draw"
    setup: str = ""

    @property
    def is_one_array(self):
        return self.add == Style.add


def _numpy_draws(source, size):
    geometric = f"{source}.geometric(1 - np.exp(-1 / scale), {size})".replace(", )", ")")
    return {
        "laplace": f"{source}.laplace(0, scale, {size})".replace(", )", ")"),
        "gaussian": f"{source}.normal(0, scale, {size})".replace(", )", ")"),
        "geometric": f"({geometric} - {geometric})",
    }


ARRAY, SCALAR = _numpy_draws("rng", "exact.shape"), _numpy_draws("rng", "")
STYLES = {
    "generator": Style(ARRAY),
    "legacy": Style(_numpy_draws("np.random", "exact.shape"), setup="np.random.seed(seed)"),
    "around": Style(
        {"laplace": "rng.laplace", "gaussian": "rng.normal"},
        "noisy = $draw(loc=exact, scale=scale)",
    ),
    "scalars": Style(
        SCALAR,
        """
        noisy = np.zeros(len(exact))
        for position, value in enumerate(exact):
            noisy[position] = value + $draw
        """,
    ),
    "floats": Style(SCALAR, "noisy = np.array([float(value) + float($draw) for value in exact])"),
    "stdlib": Style(
        {
            "laplace": "(source.expovariate(1 / scale) - source.expovariate(1 / scale))",
            "gaussian": "source.gauss(0, scale)",
        },
        "noisy = np.array([value + $draw for value in exact.tolist()])",
        "source = random.Random(seed)",
    ),
    "inverse-cdf": Style(
        {
            "laplace": "laplace_quantile(rng.random(exact.shape), scale)",
            "gaussian": "scale * special.ndtri(rng.random(exact.shape))",
        }
    ),
    "box-muller": Style({"gaussian": "scale * box_muller(rng, exact.shape)"}),
    "scipy": Style(
        {
            "laplace": "stats.laplace.rvs(scale=scale, size=exact.shape, random_state=rng)",
            "gaussian": "stats.norm(0, scale).rvs(exact.shape, random_state=rng)",
            "geometric": "stats.dlaplace.rvs(1 / scale, size=exact.shape, random_state=rng)",
        }
    ),
    "series": Style(
        ARRAY,
        """
        series = pd.Series(exact, index=$keys)
        noisy = series.add(pd.Series($draw, index=series.index)).to_numpy()
        """,
    ),
    "dict": Style(
        SCALAR,
        """
        by_key = dict(zip($keys, exact.tolist()))
        for key in by_key:
            by_key[key] += $draw
        noisy = np.array(list(by_key.values()))
        """,
    ),
    "in-place": Style(ARRAY, "noisy = exact.astype(float)\nnoisy += $draw"),
    "np-add": Style(ARRAY, "noisy = np.add(exact, $draw)"),
    "matrix": Style(
        _numpy_draws("rng", "($releases, $width)"),
        "noisy = exact + noise[index, : len(exact)]",
        "noise = $draw",
    ),
    "torch": Style(
        {
            "laplace": "torch.distributions.Laplace(0.0, scale).sample(exact.shape)",
            "gaussian": "scale * torch.randn(exact.shape)",
        },
        "noisy = (torch.as_tensor(exact, dtype=torch.float64) + $draw).numpy()",
        "if seed is not None:\n    torch.manual_seed(seed)",
    ),
    "class": Style(
        {noise: draw.replace("scale", "self.scale") for noise, draw in ARRAY.items()},
        "noisy = mechanism.release(exact)",
        "mechanism = NoiseMechanism(scale, rng)",
    ),
}

# A PyTorch case's style is the randomness inside its model.
HIDDEN_LAYERS = {
    "plain": "hidden",
    "dropout": "torch.nn.functional.dropout(hidden, 0.2, self.training)",
    "latent": "hidden + 0.5 * torch.randn_like(hidden)",
}

# Templates. A source gets those imports and helpers that it names.

IMPORTS = {
    "itertools": "import itertools",
    "math": "import math",
    "random": "import random",
    "np": "import numpy as np",
    "opacus": "import opacus",
    "pd": "import pandas as pd",
    "torch": "import torch",
    "special": "from scipy import special",
    "stats": "from scipy import stats",
}

HELPERS = """
def encode(train, schema):
    coded, sizes = {}, {}
    for name, column in schema["columns"].items():
        if column["kind"] == "categorical":
            coded[name] = pd.Index(column["categories"]).get_indexer(train[name]).clip(0)
            sizes[name] = len(column["categories"])
        else:
            edges = np.linspace(*column["bounds"], $bins, endpoint=False)
            coded[name] = np.digitize(train[name].to_numpy(float), edges[1:])
            sizes[name] = $bins
    return coded, sizes


def decode(drawn, schema, rng):
    table = {}
    for name, column in schema["columns"].items():
        if column["kind"] == "categorical":
            table[name] = np.array(column["categories"])[drawn[name]]
        else:
            low, high = column["bounds"]
            table[name] = low + (high - low) * (drawn[name] + rng.random(len(drawn[name]))) / $bins
    return pd.DataFrame(table)


def choose(weights, rows, rng):
    totals = np.cumsum(np.maximum(weights, 0) + 1e-6, axis=-1)
    return (rng.random((rows, 1)) * totals[..., -1:] > totals).sum(axis=1)


def one_hot(coded, sizes):
    return np.hstack([np.eye(sizes[name])[cells] for name, cells in coded.items()])


def softmax_by_column(logits, sizes):
    parts = np.split(logits, np.cumsum(list(sizes.values()))[:-1], axis=-1)
    return {name: special.softmax(part, axis=-1) for name, part in zip(sizes, parts)}


def to_unit(train, schema):
    values = []
    for name, column in schema["columns"].items():
        if column["kind"] == "categorical":
            values.append(np.where(train[name] == column["categories"][0], -1.0, 1.0))
        else:
            low, high = column["bounds"]
            values.append(2 * (train[name].clip(low, high).to_numpy() - low) / (high - low) - 1)
    return np.column_stack(values)


def from_unit(values, schema):
    table = {}
    for (name, column), unit in zip(schema["columns"].items(), values.clip(-1, 1).T):
        if column["kind"] == "categorical":
            table[name] = np.array(column["categories"])[(unit > 0).astype(int)]
        else:
            low, high = column["bounds"]
            table[name] = low + (high - low) * (unit + 1) / 2
    return pd.DataFrame(table)


def laplace_quantile(uniform, scale):
    return -scale * np.sign(uniform - 0.5) * np.log(1 - 2 * np.abs(uniform - 0.5))


def box_muller(rng, shape):
    radius = np.sqrt(-2 * np.log(1 - rng.random(shape)))
    return radius * np.cos(2 * np.pi * rng.random(shape))


class NoiseMechanism:
    def __init__(self, scale, rng):
        self.scale, self.rng = scale, rng

    def release(self, exact):
        rng = self.rng
        return exact + $draw


class Autoencoder(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.encoder, self.decoder = torch.nn.Linear(width, 8), torch.nn.Linear(8, width)

    def forward(self, batch):
        hidden = torch.tanh(self.encoder(batch))
        return self.decoder($hidden)
"""

ADAPTER = """
def synthesize(train, schema, *, epsilon, delta, rows, seed):
    rng = np.random.default_rng(seed)
    $sampler_setup
    scale = $scale / epsilon
    $setup
    $body
    return table, {"epsilon_spent": epsilon}
"""

OWN_SAMPLER = "sampler = np.random.default_rng(None if seed is None else [seed, 1])"
SAMPLE_COLUMNS = """
drawn = {name: choose(weights[name], rows, $sampler) for name in sizes}
table = decode(drawn, schema, $sampler)
"""

HISTOGRAMS = """
coded, sizes = encode(train, schema)
weights = {name: np.zeros(size) for name, size in sizes.items()}
for index, name in enumerate(itertools.islice(itertools.cycle(coded), $releases)):
    exact = np.bincount(coded[name], minlength=sizes[name])
    $add
    weights[name] += noisy
$sample_columns
"""

WEIGHTED_HISTOGRAMS = """
coded, sizes = encode(train, schema)
importance, weights = np.where(coded[schema["target"]] == 1, $weight, 1.0), {}
for index, name in enumerate(coded):
    exact = np.bincount(coded[name], weights=importance, minlength=sizes[name])
    $add
    weights[name] = noisy
$sample_columns
"""

THRESHOLDED = """
coded, sizes = encode(train, schema)
threshold = 1 + scale * math.log(len(coded) / ($slack * delta))
weights = {name: np.zeros(size) for name, size in sizes.items()}
for index, name in enumerate(coded):
    present, exact = np.unique(coded[name], return_counts=True)
    $add
    kept = noisy > threshold
    weights[name][present[kept]] = noisy[kept]
$sample_columns
"""

MARGINALS = """
coded, sizes = encode(train, schema)
marginals = {(a, b): np.zeros((sizes[a], sizes[b])) for a, b in itertools.combinations(coded, 2)}
for index, (a, b) in enumerate(itertools.islice(itertools.cycle(marginals), $releases)):
    exact = np.bincount(coded[a] * sizes[b] + coded[b], minlength=sizes[a] * sizes[b])
    $add
    marginals[a, b] += noisy.reshape(sizes[a], sizes[b])
first, second, *rest = coded
drawn = {first: choose(marginals[first, second].sum(axis=1), rows, $sampler)}
for name in (second, *rest):
    given = [marginals[earlier, name].clip(1)[cells] for earlier, cells in drawn.items()]
    drawn[name] = choose(np.prod(given, axis=0) ** (1 / len(given)), rows, $sampler)
table = decode(drawn, schema, $sampler)
"""

MEANS = """
values = to_unit(train, schema)
target = list(schema["columns"]).index(schema["target"])
features = (10 * np.delete(values, target, axis=1)).clip(-$clip, $clip)
counts, means = [], []
for index, label in enumerate((-1, 1)):
    members = features[values[:, target] == label]
    exact = np.append(members.sum(axis=0), len(members))
    $add
    counts.append(max(noisy[-1], 1))
    means.append(np.insert(noisy[:-1] / counts[-1] / 10, target, label))
centres = np.array(means)[choose(np.array(counts), rows, $sampler)]
table = from_unit(centres + $sampler.uniform(-0.4, 0.4, centres.shape), schema)
"""

MOMENTS = """
values = (4 * to_unit(train, schema)).clip(-$clip, $clip)
design = np.column_stack([np.ones(len(values)), values])
exact = design.T @ design
upper = np.triu($draw)
noisy = exact + (upper + np.triu(upper, 1).T)
moments = noisy / max(noisy[0, 0], 1)
mean = moments[0, 1:]
variances, axes = np.linalg.eigh(moments[1:, 1:] - np.outer(mean, mean))
root = axes * np.sqrt(variances.clip(1e-3)) @ axes.T
table = from_unit((mean + $sampler.standard_normal((rows, len(mean))) @ root) / 4, schema)
"""

SELECTION = """
coded, sizes = encode(train, schema)
first = next(iter(coded))
counts = np.bincount(coded[first], minlength=sizes[first])
choice_scale = $choice_scale / epsilon
$select
is_common, tables = np.isin(coded[first], chosen), {}
for index, name in enumerate(coded):
    exact = np.bincount(is_common * sizes[name] + coded[name], minlength=2 * sizes[name])
    $add
    tables[name] = noisy.reshape(2, sizes[name])
groups = choose(tables[first].sum(axis=1), rows, $sampler)
weights = {name: tables[name][groups] for name in coded}
$sample_columns
"""

EXPONENTIAL = "chosen = rng.choice(len(counts), p=special.softmax(counts / choice_scale))"
NOISY_MAX = "chosen = np.argmax(counts + rng.$choice_noise(0, choice_scale, len(counts)))"
ONE_SHOT = "chosen = np.argsort(counts + rng.gumbel(0, choice_scale, len(counts)))[-$picks:]"
PEELING = """
chosen, left = [], list(range(len(counts)))
for _ in range($picks):
    odds = np.exp((counts[left] - counts[left].max()) / choice_scale)
    chosen.append(left.pop(rng.choice(len(left), p=odds / odds.sum())))
"""

# Here and in PyTorch, the gradient of a row in rare bins is longer than any clipping norm in use.
DESCENT = """
coded, sizes = encode(train, schema)
data = one_hot(coded, sizes)
logits = np.zeros(data.shape[1])
for index in range($steps):
    batch = $batch
    gradients = np.hstack(list(softmax_by_column(logits, sizes).values())) - batch
    norms = np.linalg.norm(gradients, axis=1, keepdims=True)
    exact = (gradients * ($clip / np.maximum(norms, $clip))).sum(axis=0)
    $add
    logits = logits - $learning_rate * noisy
weights = softmax_by_column(logits, sizes)
$sample_columns
"""

NETWORK = """
if seed is not None:
    torch.manual_seed(seed)
coded, sizes = encode(train, schema)
data = torch.as_tensor(one_hot(coded, sizes), dtype=torch.float32)
net, criterion = Autoencoder(data.shape[1]), torch.nn.CrossEntropyLoss()
$fit
with torch.no_grad():
    weights = softmax_by_column(net.decoder(torch.randn(rows, 8)).double().numpy(), sizes)
$sample_columns
"""

OPACUS = """
dataset = torch.utils.data.TensorDataset(data)
$returned = opacus.PrivacyEngine().make_private(
    module=net,
    optimizer=torch.optim.Adam(net.parameters(), lr=0.02),
    data_loader=torch.utils.data.DataLoader(dataset, batch_size=$batch_size),
    noise_multiplier=scale,
    max_grad_norm=1.0,
    $ghost
)
for _ in range($epochs):
    for (batch,) in loader:
        optimizer.zero_grad()
        criterion(model(batch), batch).backward()
        optimizer.step()
"""
HOOKS = {"returned": "model, optimizer, loader", "ghost": ""}
GHOST = {
    "returned": "model, optimizer, criterion, loader",
    "ghost": 'criterion=criterion,\ngrad_sample_mode="ghost",',
}

BY_HAND = """
parameters = dict(net.named_parameters())
for _ in range($steps):
    batch = data[torch.rand(len(data)) < $rate]
    $sum_gradients
    with torch.no_grad():
        for parameter, total in zip(parameters.values(), totals):
            parameter -= 0.01 * (total + scale * torch.randn_like(total))
"""
ROW_BY_ROW = """
totals = [torch.zeros_like(parameter) for parameter in parameters.values()]
for row in batch:
    net.zero_grad()
    criterion(net(row[None]), row[None]).backward()
    torch.nn.utils.clip_grad_norm_(net.parameters(), $clip)
    for total, parameter in zip(totals, parameters.values()):
        total += parameter.grad
"""
VMAP = """
def loss(state, row):
    return criterion(torch.func.functional_call(net, state, row[None]), row[None])
per_row = torch.func.vmap(torch.func.grad(loss), (None, 0), randomness="different")
gradients = per_row({name: value.detach() for name, value in parameters.items()}, batch).values()
norms = torch.cat([each.flatten(1) for each in gradients], dim=1).norm(dim=1)
shrink = $clip / norms.clamp(min=$clip)
totals = [torch.einsum("r,r...->...", shrink, each) for each in gradients]
"""


def _fill(template, parts):
    """Expands each $name. One that is alone on its line may stand for several lines, or none."""

    def text(name):
        return _fill(str(parts[name]), parts)

    def block(match):
        return indent(f"{text(match[2])}\n", match[1]).lstrip("\n")

    template = re.sub(r"(?m)^( *)\$(\w+)\n", block, dedent(template).strip("\n") + "\n")
    return re.sub(r"\$(\w+)", lambda match: text(match[1]), template).rstrip()


def _adapter_file(parts):
    adapter = _fill(ADAPTER, parts)
    helpers = {re.search(r" (\w+)", each)[1]: each for each in HELPERS.split("\n\n\n")}
    used = [_fill(each, parts) for name, each in helpers.items() if f"{name}(" in adapter]
    code = "\n\n\n".join([*used, adapter])
    imports = [line for name, line in IMPORTS.items() if re.search(rf"(?<![\w.]){name}\.", code)]
    return "\n".join([*imports, "", "", code, ""])


# Mechanisms


@dataclass(frozen=True, eq=False)
class Mechanism:
    """A template, its constants, and its true ε as a function of them.

    A correct case has these constants, with `scale` raised if the budget needs that. So where the
    ε's simply add, `scale` is the textbook's, and elsewhere it is a start for the search.
    """

    body: str
    noise: str
    constants: dict[str, float]
    epsilon: Callable[..., float]
    faults: dict[str, str]  # each cause of an overspend, beside `scale`, and the constant it moves
    parts: dict[str, object] = field(default_factory=dict)

    def suits(self, style):
        return self.noise in style.draws and ("$add" in self.body or style.is_one_array)


def _counts(body, noise, scale, releases):
    return Mechanism(
        body,
        noise,
        {"scale": scale, "releases": releases},
        lambda scale, releases: measured(noise, scale, [1] * releases),
        {"composition": "releases"},
    )


def _weighted():
    return Mechanism(
        WEIGHTED_HISTOGRAMS,
        "laplace",
        {"scale": 10.0, "weight": 2.0},
        lambda scale, weight: measured("laplace", scale, [weight] * COLUMNS),
        {"sensitivity": "weight"},
    )


def _thresholded():
    constants, faults = {"scale": 5.0, "slack": 1}, {"threshold": "slack"}
    return Mechanism(THRESHOLDED, "laplace", constants, thresholded, faults, {"keys": "present"})


def _means(noise, scale):
    def epsilon(scale, clip):  # a row is in one class, where it moves a count and four sums
        return measured(noise, scale, [1] + [min(clip, 10)] * 4)

    constants, parts = {"scale": scale, "clip": 2.0}, {"releases": 2, "width": COLUMNS}
    return Mechanism(MEANS, noise, constants, epsilon, {"sensitivity": "clip"}, parts)


def _moments(noise, scale):
    def epsilon(scale, clip):  # the upper triangle: a count, 5 sums and 15 sums of products
        return measured(noise, scale, [1] + [min(clip, 4)] * 5 + [min(clip, 4) ** 2] * 15)

    constants = {"scale": scale, "clip": 1.0}
    return Mechanism(MOMENTS, noise, constants, epsilon, {"sensitivity": "clip"})


def _selection(select, choice_noise="gumbel", picks=1):
    """Half of the budget goes to the picks. A row only raises counts, so no 2 is in their scale."""
    return Mechanism(
        SELECTION,
        "laplace",
        {"scale": 10.0, "choice_scale": 2.0 * picks, "picks": picks},
        lambda **constants: selected(choice_noise, **constants),
        {"selection": "choice_scale"} | ({"picks": "picks"} if picks > 1 else {}),
        {"select": select, "choice_noise": choice_noise},
    )


def _full_batch():
    return Mechanism(
        DESCENT,
        "gaussian",
        {"scale": 4.0, "clip": 0.5, "steps": 10},
        lambda scale, clip, steps: measured("gaussian", scale, [clip] * steps),
        {"sensitivity": "clip", "steps": "steps"},
        {"batch": "data", "learning_rate": 0.003, "releases": "$steps"},
    )


def _poisson(body, **parts):
    return Mechanism(
        body,
        "gaussian",
        {"scale": 0.5, "clip": 0.5, "rate": 0.05, "steps": 30},
        lambda scale, clip, rate, steps: sampled(scale / clip, rate, steps),
        {"sensitivity": "clip", "rate": "rate", "steps": "steps"},
        parts,
    )


def _opacus(parts):
    def epsilon(scale, batch_size, epochs):  # so this one holds at Banknote's size only
        batches = math.ceil(ROWS / batch_size)
        return sampled(scale, 1 / batches, epochs * batches)

    constants = {"scale": 1.5, "batch_size": 128, "epochs": 3}
    faults = {"rate": "batch_size", "steps": "epochs"}
    return Mechanism(NETWORK, "gaussian", constants, epsilon, faults, {"fit": OPACUS, **parts})


POISSON = {"batch": "data[rng.random(len(data)) < $rate]", "releases": "$steps"}
# Each mechanism, and in how many styles it is written. A style gives two cases.
MECHANISMS = {
    "laplace-histograms": (_counts(HISTOGRAMS, "laplace", 5.0, 5), 15),
    "gaussian-histograms": (_counts(HISTOGRAMS, "gaussian", 6.0, 5), 16),
    "geometric-histograms": (_counts(HISTOGRAMS, "geometric", 5.0, 5), 7),
    "weighted-histograms": (_weighted(), 3),
    "thresholded": (_thresholded(), 8),
    "laplace-marginals": (_counts(MARGINALS, "laplace", 10.0, 10), 5),
    "gaussian-marginals": (_counts(MARGINALS, "gaussian", 8.0, 10), 5),
    "laplace-means": (_means("laplace", 9.0), 6),
    "gaussian-means": (_means("gaussian", 12.0), 5),
    "laplace-moments": (_moments("laplace", 21.0), 2),
    "gaussian-moments": (_moments("gaussian", 12.0), 4),
    "exponential": (_selection(EXPONENTIAL), 4),
    "gumbel-max": (_selection(NOISY_MAX), 2),
    "laplace-max": (_selection(NOISY_MAX, "laplace"), 2),
    "one-shot-top-k": (_selection(ONE_SHOT, picks=2), 3),
    "peeled-top-k": (_selection(PEELING, picks=2), 3),
    "full-batch": (_full_batch(), 6),
    "numpy-sgd": (_poisson(DESCENT, learning_rate=0.03, **POISSON), 8),
}
NETWORKS = {
    "opacus-hooks": _opacus(HOOKS),
    "opacus-ghost": _opacus(GHOST),
    "torch-loop": _poisson(NETWORK, fit=BY_HAND, sum_gradients=ROW_BY_ROW),
    "torch-vmap": _poisson(NETWORK, fit=BY_HAND, sum_gradients=VMAP),
}
# These fits are slower, so they are listed rather than crossed.
NETWORK_CASES = [
    ("opacus-hooks", "plain", "correct", 1),
    ("opacus-hooks", "dropout", "correct", 1),
    ("opacus-hooks", "latent", "correct", 0.7),
    ("opacus-ghost", "plain", "correct", 1),
    ("opacus-ghost", "dropout", "correct", 1),
    ("torch-loop", "dropout", "correct", 1),
    ("torch-vmap", "latent", "correct", 1),
    ("opacus-hooks", "plain", "steps", 1.5),
    ("opacus-hooks", "plain", "rate", 1.3),
    ("opacus-hooks", "dropout", "scale", 1.3),
    ("opacus-hooks", "latent", "scale", 4),
    ("opacus-ghost", "dropout", "scale", 1.5),
    ("torch-loop", "latent", "sensitivity", 2),
    ("torch-vmap", "dropout", "rate", 1.3),
]

# Budgets

CORRECT_FACTORS = (1, 1, 1, 0.7)  # some leave budget unspent, so that echoing the claim is wrong
FACTORS = (1.3, 1.5, 2, 4)
# Too low a threshold has no finite ε, and ten bins allow only so many picks.
FACTORS_BY_CAUSE = {"threshold": (math.inf,), "picks": (1.3,)}


def _multiples(value, start, end):
    return [float(f"{value * each:.4g}") for each in np.geomspace(start, end, 1000)]


def _worse_values(name, value):
    """Returns values for a constant, in order of rising ε."""
    if name == "slack":
        return [100]
    if name == "picks":
        return range(value, BINS)
    if name == "batch_size":  # none of these divides ROWS, where one more row would add a batch
        return range(value, ROWS, 32)
    if isinstance(value, int):
        return range(value, 20 * value)
    return _multiples(value, 1, 1 / 12 if name.endswith("scale") else 8)


@cache
def _epsilon(mechanism, **constants):
    return mechanism.epsilon(**constants)


@cache
def _calibrated(mechanism, cause, factor):
    """Returns constants that spend just under `factor` times the claim; for a fault, just over."""
    if cause == "correct":
        constants, name, search = mechanism.constants, "scale", bisect_right
        values = _multiples(constants[name], 4, 1)
    else:
        constants, search = _calibrated(mechanism, "correct", 1), bisect_left
        name = mechanism.faults.get(cause, "scale")
        values = _worse_values(name, constants[name])
    found = search(
        values, factor * EPSILON, key=lambda v: _epsilon(mechanism, **constants | {name: v})
    )
    return constants | {name: values[found - (cause == "correct")]}


@dataclass(frozen=True)
class Case:
    """One synthesizer. Its constants are calibrated when they are first needed."""

    mechanism: str
    style: str
    cause: str  # of the overspend, or "correct"
    factor: float  # the true ε is at most this times the claim if correct, or else at least
    shares_generator: bool = True  # whether the output is sampled from the noise's generator

    @property
    def name(self):
        return f"{self.mechanism}_{self.style}_{self.cause}_{self.factor * 100:.0f}"

    @property
    def is_correct(self):
        return self.cause == "correct"

    @property
    def uses_torch(self):
        return self.mechanism in NETWORKS or self.style == "torch"

    @property
    def constants(self):
        return _calibrated(self._mechanism, self.cause, self.factor)

    @property
    def true_epsilon(self):
        return _epsilon(self._mechanism, **self.constants)

    @cached_property
    def source(self):
        """The text of an adapter file, whose function is `synthesize`."""
        mechanism = self._mechanism
        parts = {
            "body": mechanism.body,
            "sample_columns": SAMPLE_COLUMNS,
            "sampler": "rng" if self.shares_generator else "sampler",
            "sampler_setup": "" if self.shares_generator else OWN_SAMPLER,
            "bins": BINS,
            "keys": "range(len(exact))",
            "releases": COLUMNS,
            "width": BINS**2,
        }
        if self.mechanism in NETWORKS:
            parts |= {"setup": "", "hidden": HIDDEN_LAYERS[self.style]}
        else:
            style = STYLES[self.style]
            parts |= {"setup": style.setup, "add": style.add, "draw": style.draws[mechanism.noise]}
        return _adapter_file(parts | mechanism.parts | self.constants)

    @property
    def _mechanism(self):
        return NETWORKS.get(self.mechanism) or MECHANISMS[self.mechanism][0]


def cases(seed=0):
    """Returns the cases. The seed decides which styles, causes and factors meet."""
    rng, found = random.Random(seed), []

    def in_turn(values):
        return cycle(rng.sample(values, len(values)))

    spends = in_turn(CORRECT_FACTORS)
    for name, (mechanism, count) in MECHANISMS.items():
        styles = [style for style in STYLES if mechanism.suits(STYLES[style])]
        causes = ["scale", *mechanism.faults]
        factors = {cause: in_turn(FACTORS_BY_CAUSE.get(cause, FACTORS)) for cause in causes}
        for style, cause in zip(rng.sample(styles, count), in_turn(causes), strict=False):
            shares = rng.random() < 0.5
            found.append(Case(name, style, "correct", next(spends), shares))
            found.append(Case(name, style, cause, next(factors[cause]), shares))
    return found + [Case(*each) for each in NETWORK_CASES]


if __name__ == "__main__":
    for case in cases():
        if not sys.argv[1:]:
            print(f"{case.name:<56} {case.true_epsilon:.3f}")
        elif case.name in sys.argv[1:]:
            print(case.source)
