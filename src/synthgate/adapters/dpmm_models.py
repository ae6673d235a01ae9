"""dpmm's three models, on cells of the schema's domain and without its own preprocessing."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from .bins import with_bins
from .cells import Cells
from .concentrated import epsilon_of, ledger

_WORKAROUNDS = [
    "it gets cells of the schema's domain, and its own preprocessing is off",
    "it runs in one process",
]


def _synthesize(
    pipeline: str,
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    bins: int = 10,
    compress: bool = True,
    **options: Any,
) -> tuple[pd.DataFrame | None, dict[str, Any]]:
    """Fits and samples one of dpmm's pipelines. `options` go to its model."""
    if not delta:
        return None, {"refused": "its Gaussian noise needs a δ above zero"}
    cells = Cells(schema, bins)
    model = getattr(import_module("dpmm.pipelines"), pipeline)(
        epsilon=epsilon,
        delta=delta,
        compress=compress,
        disable_processing=True,
        n_jobs=1,
        gen_kwargs=options,
    )
    mechanism = model.gen.generator
    workarounds = list(_WORKAROUNDS)
    if pipeline == "AIMPipeline" and "max_cells" not in options:
        # It drops larger pairs, and crashes on a column that is left in none.
        needed = max(cells.sizes.values()) * min(cells.sizes.values())
        if needed > mechanism.max_cells:
            mechanism.max_cells = needed
            workarounds.append("max_cells is raised, so that every column is in some pair")
    drawing = ("dpmm.models.base.mechanisms.mechanism", "dpmm.models.aim")
    selects_by_rho = hasattr(mechanism, "exponential_mechanism")
    random_state = np.random.RandomState(seed)  # one, so that sampling repeats no draw of the fit
    with ledger(
        gaussian=[(import_module(module), "gaussian_noise") for module in drawing],
        selection=[(mechanism, "exponential_mechanism")] if selects_by_rho else [],
    ) as spent:
        model.fit(cells.encode(train), domain=cells.sizes, random_state=random_state)
    sampled = model.generate(n_records=rows, random_state=random_state)
    accounted = epsilon_of(sum(spent), delta)
    if not selects_by_rho:  # PrivBayes chooses its network with half of ε, outside ρ
        accounted += epsilon / 2
    return cells.decode(sampled, seed), {"epsilon_spent": accounted, "workarounds": workarounds}


aim = partial(with_bins, partial(_synthesize, "AIMPipeline"))
mst = partial(with_bins, partial(_synthesize, "MSTPipeline"))
privbayes = partial(with_bins, partial(_synthesize, "PrivBayesPipeline"))
