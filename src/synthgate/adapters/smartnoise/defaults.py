"""SmartNoise as most people call it: on the table itself, with no domain, δ or seed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .accounting import accounting

_REFUSALS = {
    "could not find bounds": "its private search for a column's bounds found none",
    "too small": "the library finds this ε too small to train at all",
}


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
    preprocessor_share: float = 0.3,
    **options: Any,
) -> tuple[pd.DataFrame | None, dict[str, Any]]:
    """Fits and samples one of SmartNoise's synthesizers.

    Numeric columns need some `preprocessor_eps`, for which the library has no default.
    """
    from snsynth import Synthesizer

    numeric = [name for name, column in schema["columns"].items() if column["kind"] == "numeric"]
    model = Synthesizer.create(algorithm, epsilon=epsilon, **options)
    info: dict[str, Any] = {"device": device}
    try:
        with accounting(algorithm, model, info):
            model.fit(
                train.copy(),
                categorical_columns=[name for name in train if name not in numeric],
                continuous_columns=numeric,
                preprocessor_eps=preprocessor_share * epsilon if numeric else 0.0,
            )
    except ValueError as error:
        for words, reason in _REFUSALS.items():
            if words in str(error):
                return None, {"refused": reason}
        raise
    # The library takes what preprocessing spent off its own budget.
    return model.sample(rows), info | {"preprocessing_epsilon": epsilon - model.epsilon}
