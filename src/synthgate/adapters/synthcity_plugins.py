"""synthcity's three differentially private plugins."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from .domainless import WORKAROUNDS, renamed, restored


def _synthesize(
    plugin: str,
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    **options: Any,
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Fits and samples one of synthcity's plugins.

    `options` go to the plugin's constructor. It returns no spend, so that stays unknown.
    """
    module = import_module(f"synthcity.plugins.privacy.plugin_{plugin}")
    seeding = {} if seed is None else {"random_state": seed}
    budget = {"epsilon": epsilon}
    if plugin != "privbayes":
        budget["delta"] = delta
    with tempfile.TemporaryDirectory() as folder:  # it caches the rows there
        model = module.plugin(workspace=Path(folder), **budget, **seeding, **options)
        sampled = model.fit(renamed(train, schema)).generate(count=rows).dataframe()
    return restored(sampled, schema), {"workarounds": WORKAROUNDS}


dpgan = partial(_synthesize, "dpgan")
pategan = partial(_synthesize, "pategan")
privbayes = partial(_synthesize, "privbayes")
