"""Encode, calibrate, train and sample."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..bins import BIN_SHARE, Binned, Result, Schema
from ..entropy import seed_torch_from_system
from ..noise import add_laplace
from . import tuned
from .encoding import Encoder
from .model import Vae
from .schedule import Privacy, Schedule, calibrate
from .training import Training, own_generators

_COUNT_SHARE, _MOST_FOR_COUNT = 0.05, 0.02  # of ε, for the number of rows
_CLEAR_COUNT = 5  # times the noise's scale; noise alone gets there once in 300 fits


def synthesize(
    trains: Sequence[pd.DataFrame],
    schema: Schema,
    *,
    seeds: Sequence[int | None],
    rows: int,
    **settings: Any,
) -> list[Result]:
    """Fits a model to each table. Those of one shape are trained together."""
    fits = [
        _Fit(train, schema, seed, **settings) for train, seed in zip(trains, seeds, strict=True)
    ]
    by_layout = defaultdict(list)  # learned bins can differ in number
    for fit in fits:
        by_layout[fit.training.model.layout].append(fit.training)
    for trainings in by_layout.values():
        tuned.train(trainings)
    return [fit.sample(rows) for fit in fits]


def synthesize_with_opacus(
    train: pd.DataFrame, schema: Schema, *, seed: int | None, rows: int, **settings: Any
) -> Result:
    from . import stock  # importing Opacus takes seconds

    fit = _Fit(train, schema, seed, **settings)
    stock.train(fit.training)
    return fit.sample(rows)


class _Fit:
    """All of one fit but its training, which comes between making this and sampling it."""

    def __init__(
        self,
        train: pd.DataFrame,
        schema: Schema,
        seed: int | None,
        *,
        epsilon: float,
        delta: float,
        hidden: Sequence[int],
        latent: int,
        epochs: int,
        batch_size: int,
        learning_rate: float,
        beta: float,
        clip_norm: float,
        accountant: str,
        bin_share: float = BIN_SHARE,
        device: str = "cpu",
    ) -> None:
        sizes = {
            "epochs": epochs,
            "batch_size": batch_size,
            "latent": latent,
            "clip_norm": clip_norm,
        }
        for name, value in {"epsilon": epsilon, "learning_rate": learning_rate, **sizes}.items():
            if not value > 0:
                raise ValueError(f"{name} must be above zero")
        self._binned = Binned(train, schema, epsilon, bin_share, seed)
        self._rng = np.random.default_rng(seed)
        self._info: dict[str, Any] = {"device": device}
        if math.isfinite(epsilon := self._binned.epsilon_left):
            for_count = min(_COUNT_SHARE * epsilon, _MOST_FOR_COUNT)
            count = _noisy_count(
                train, 1 / for_count, batch_size, None if seed is None else self._rng
            )
            schedule = Schedule(count, batch_size, epochs, learning_rate)
            noise_multiplier, spent = calibrate(schedule, epsilon - for_count, delta, accountant)
            privacy = Privacy(noise_multiplier, clip_norm)
            self._info |= {"epsilon_spent": for_count + spent, "noise_multiplier": noise_multiplier}
        else:
            schedule, privacy = Schedule(len(train), batch_size, epochs, learning_rate), None
        self._info |= {"steps": schedule.steps, "batch_size": schedule.batch_size}

        if seed is None:
            seed_torch_from_system(torch)
        else:
            torch.manual_seed(seed)
        self._encoder = Encoder(self._binned.schema)
        model = Vae(self._encoder.layout, hidden, latent, beta).to(device)
        data = torch.from_numpy(self._encoder.encode(self._binned.train)).to(device)
        self.training = Training(model, data, schedule, privacy, *own_generators(device))

    def sample(self, rows: int) -> Result:
        model = self.training.model
        # How far training has moved its generators depends on the number of rows.
        sampler = torch.Generator().manual_seed(int(self._rng.integers(2**63)))
        codes = torch.randn(rows, model.latent, generator=sampler).to(self.training.data.device)
        with torch.no_grad():
            outputs = model.decoder(codes).cpu().numpy()
        if not np.isfinite(outputs).all():
            raise FloatingPointError("training diverged; lower learning_rate")
        info = self._info | {"parameters": sum(p.numel() for p in model.parameters())}
        return self._binned.restore(self._encoder.sample(outputs, self._rng), info)


def _noisy_count(
    train: pd.DataFrame, scale: float, batch_size: int, seeded: np.random.Generator | None
) -> int:
    """Counts the rows with Laplace noise. Nothing else may read their number."""
    count = round(float(add_laplace(np.array([len(train)]), scale, seeded)[0]))
    if count < _CLEAR_COUNT * scale:  # at a tiny ε, noise alone would ask for thousands of steps
        count = min(count, batch_size)
    return max(count, 1)
