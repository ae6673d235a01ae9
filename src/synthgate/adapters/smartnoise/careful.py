"""SmartNoise as it should be set up.

Left to itself the library reads labels from the private rows, spends budget on finding bounds,
and mishandles gaps, integer codes and constant columns. So it gets a table of plain codes and of
numbers from 0 to 1, with a transformer that was fitted on the public schema.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from ..compiling import reuse_compilations
from ..plain import from_plain, to_plain
from .accounting import accounting

Info = dict[str, Any]

_MARGINAL = {"aim", "mst", "mwem", "pacsynth"}
_DEFAULT_BATCH = {"dpctgan": 500, "dpgan": 64}
_MWEM_MAX_CELLS = 100_000  # at two million a fit ran for over five minutes
# PAC-Synth crashes when its noisy row count is negative. This ratio makes that one fit in 300,000.
_COUNT_OVER_NOISE = 12
_COUNT_SHARE = "number_of_records_epsilon_proportion"
_DEFAULT_COUNT_SHARE, _MAX_COUNT_SHARE = 0.005, 0.5
_WORKAROUNDS = [
    "columns are renamed, labels coded and numbers scaled for the library, and restored afterwards",
    "its transformer is fitted on the schema's domain, so preprocessing spends nothing",
]


def synthesize(
    algorithm: str,
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    device: str = "cpu",
    bins: int = 10,
    **options: Any,
) -> tuple[pd.DataFrame | None, Info]:
    """Fits and samples one of SmartNoise's synthesizers.

    `options` go to the library's constructor. The worker has seeded the global generators.
    """
    if not epsilon > 0:
        raise ValueError("epsilon must be above zero; the library would return an untrained model")
    reuse_compilations()
    from snsynth import Synthesizer

    plain, labels = to_plain(train, schema)
    info: Info = {"workarounds": [*_WORKAROUNDS], "device": device}
    cells = math.prod(count or bins for count in labels.values())
    if algorithm == "mwem" and cells > _MWEM_MAX_CELLS and "split_factor" not in options:
        return None, {"refused": "its histogram would be too large; set split_factor"}
    options = _options(algorithm, options, epsilon, delta, device)
    if len(train) < options.get("batch_size", _DEFAULT_BATCH.get(algorithm, 0)):
        info["batch_size"] = options["batch_size"] = len(train) // 2 * 2
        info["workarounds"].append("the batch size is lowered to fit the table")
    if algorithm == "pacsynth":
        share = _COUNT_OVER_NOISE / (len(train) * epsilon)
        if share > _MAX_COUNT_SHARE:
            return None, {"refused": "counting so few rows would take most of this ε"}
        if share > options.get(_COUNT_SHARE, _DEFAULT_COUNT_SHARE):
            info[_COUNT_SHARE] = options[_COUNT_SHARE] = share
            info["workarounds"].append("more of the budget goes to counting the rows")
    if algorithm in ("dpctgan", "dpgan", "patectgan", "pategan") and seed is not None:
        import_module("torch").manual_seed(seed)  # a worker's first fit imports it only now

    model = Synthesizer.create(algorithm, epsilon=epsilon, **options)
    transformer = _transformer(labels, bins if algorithm in _MARGINAL else None)
    try:
        with accounting(algorithm, model, info):
            model.fit(plain, transformer=transformer)
    except ValueError as error:
        if "too small to create a private dataset" in str(error):
            return None, {"refused": "the library finds this ε too small to train at all"}
        raise
    if algorithm == "pacsynth":
        sampled = _sample_pacsynth(model, labels, bins, rows, np.random.default_rng(seed), info)
    else:
        sampled = model.sample(rows)
    return from_plain(sampled, schema), info


def _options(algorithm: str, from_card: Info, epsilon: float, delta: float, device: str) -> Info:
    options: Info = {} if algorithm == "mwem" else {"delta": delta}  # each has another default
    if algorithm in ("dpctgan", "patectgan"):
        options |= {"cuda": device == "cuda", "verbose": False}
    if math.isinf(epsilon):
        if algorithm != "dpctgan":
            raise ValueError("this synthesizer has no non-private baseline")
        options["disabled_dp"] = True
    return options | from_card


def _transformer(labels: Mapping[str, int | None], bins: int | None) -> Any:
    """Builds the library's default transformers: binned if `bins`, else those for its GANs."""
    from snsynth import transform

    def for_column(count: int | None) -> Any:
        if count is None and bins:
            return transform.BinTransformer(bins=bins, lower=0.0, upper=1.0)
        if count is None:
            return transform.MinMaxTransformer(lower=0.0, upper=1.0)
        coded = transform.LabelTransformer(nullable=False)
        return coded if bins else transform.ChainTransformer([coded, transform.OneHotEncoder()])

    positions = np.arange(max(count or 2 for count in labels.values()))
    domain = pd.DataFrame({name: positions % (count or 2) for name, count in labels.items()})
    transformer = transform.TableTransformer([for_column(count) for count in labels.values()])
    transformer.fit(domain)
    return transformer


def _sample_pacsynth(
    model: Any,
    labels: Mapping[str, int | None],
    bins: int,
    rows: int,
    rng: np.random.Generator,
    info: Info,
) -> pd.DataFrame:
    """Samples PAC-Synth, and fills its gaps.

    PAC-Synth suppresses cells and rows by design. Refilling them from its output is free.
    """
    header, *records = model.synth.sample(rows) or [[]]  # its wrapper crashes on an empty bin
    codes = pd.DataFrame(records, columns=header).replace("", np.nan).astype(float)
    codes = codes.reindex(index=range(rows), columns=[f"column_{i}" for i in range(len(labels))])
    info["share_filled"] = float(codes.isna().to_numpy().mean())
    info["workarounds"].append("suppressed cells are drawn from the rest of the synthetic column")
    sampled = {}
    for (name, count), (_, column) in zip(labels.items(), codes.items(), strict=True):
        values = column.to_numpy(copy=True)
        gaps = np.isnan(values)
        values[gaps] = rng.choice(
            np.arange(count or bins) if gaps.all() else values[~gaps], gaps.sum()
        )
        sampled[name] = values if count else (values + 0.5) / bins
    return pd.DataFrame(sampled)
