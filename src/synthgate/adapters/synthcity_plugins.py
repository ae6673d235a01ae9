"""synthcity's three differentially private plugins. They return no spend, so it stays unknown."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .domainless import WORKAROUNDS, renamed, restored
from .plain import from_plain, to_plain

_CLUSTERS = 5  # both GANs' default for encoder_max_clusters
_GRID_POINTS = 200
_GAN_WORKAROUNDS = [
    "columns are renamed, categories coded and numbers scaled for the library, and restored",
    "its encoder is fitted on the schema's domain, and its loader does no coding of its own",
    "strict is off, or it would keep only rows within the private rows' ranges",
    "numbers are clipped to the schema's bounds",
]


def privbayes(
    train: pd.DataFrame, schema: Mapping[str, Any], *, delta: float, **settings: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """It takes no public domain."""
    sampled = _fit_and_sample("privbayes", renamed(train, schema), **settings)
    return restored(sampled, schema), {"workarounds": WORKAROUNDS}


def _gan(
    plugin: str, train: pd.DataFrame, schema: Mapping[str, Any], **settings: Any
) -> tuple[pd.DataFrame, dict[str, Any]]:
    plain, sizes = to_plain(train, schema)
    encoder = _public_encoder(sizes, settings.get("encoder_max_clusters", _CLUSTERS))
    sampled = _fit_and_sample(plugin, _as_coded(plain), encoder=encoder, strict=False, **settings)
    numbers = [name for name, size in sizes.items() if size is None]
    sampled[numbers] = sampled[numbers].clip(0, 1)
    return from_plain(sampled, schema), {"workarounds": _GAN_WORKAROUNDS}


def _fit_and_sample(
    plugin: str, table: object, *, rows: int, seed: int | None, **options: Any
) -> pd.DataFrame:
    """`options` go to the plugin's constructor."""
    module = import_module(f"synthcity.plugins.privacy.plugin_{plugin}")
    seeding = {} if seed is None else {"random_state": seed}
    with tempfile.TemporaryDirectory() as folder:  # it caches the rows there
        model = module.plugin(workspace=Path(folder), **seeding, **options)
        sampled: pd.DataFrame = model.fit(table).generate(count=rows).dataframe()
    return sampled


def _public_encoder(sizes: Mapping[str, int | None], clusters: int) -> Any:
    """Fits the library's own encoder to every code, and to numbers spread evenly from 0 to 1."""
    positions = np.arange(max(_GRID_POINTS, *(size or 0 for size in sizes.values())))
    domain = {
        name: positions % size if size else positions / positions[-1]
        for name, size in sizes.items()
    }
    encoders = import_module("synthcity.plugins.core.models.tabular_encoder")
    coded = [name for name, size in sizes.items() if size]
    return encoders.TabularEncoder(max_clusters=clusters).fit(pd.DataFrame(domain), coded)


def _as_coded(plain: pd.DataFrame) -> Any:
    """Before any encoder sees them, the usual loader renumbers the values that occur."""
    loader = import_module("synthcity.plugins.core.dataloader").GenericDataLoader(plain)
    loader.encode = lambda: (loader, {})
    return loader


dpgan = partial(_gan, "dpgan")
pategan = partial(_gan, "pategan")
