"""Encode, calibrate, train and sample."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..bins import with_bins
from ..entropy import seed_torch_from_system
from ..noise import add_laplace
from . import tuned
from .encoding import Encoder
from .model import Vae
from .schedule import Privacy, Schedule, calibrate

Trainer = Callable[[Vae, torch.Tensor, Schedule, Privacy | None], None]
Result = tuple[pd.DataFrame, dict[str, Any]]

_COUNT_SHARE, _MOST_FOR_COUNT = 0.05, 0.02  # of ε, for the number of rows
_CLEAR_COUNT = 5  # times the noise's scale; noise alone gets there once in 300 fits


def synthesize(train: pd.DataFrame, schema: Mapping[str, Any], **settings: Any) -> Result:
    return with_bins(partial(_synthesize, tuned.train), train, schema, **settings)


def synthesize_with_opacus(
    train: pd.DataFrame, schema: Mapping[str, Any], **settings: Any
) -> Result:
    from . import stock  # importing Opacus takes seconds

    return with_bins(partial(_synthesize, stock.train), train, schema, **settings)


def _synthesize(
    trainer: Trainer,
    train: pd.DataFrame,
    schema: Mapping[str, Any],
    *,
    epsilon: float,
    delta: float,
    rows: int,
    seed: int | None,
    hidden: Sequence[int],
    latent: int,
    epochs: int,
    batch_size: int,
    learning_rate: float,
    beta: float,
    clip_norm: float,
    accountant: str,
    device: str = "cpu",
) -> Result:
    sizes = {"epochs": epochs, "batch_size": batch_size, "latent": latent, "clip_norm": clip_norm}
    for name, value in {"epsilon": epsilon, "learning_rate": learning_rate, **sizes}.items():
        if not value > 0:
            raise ValueError(f"{name} must be above zero")
    rng = np.random.default_rng(seed)
    info: dict[str, Any] = {}
    if math.isfinite(epsilon):
        for_count = min(_COUNT_SHARE * epsilon, _MOST_FOR_COUNT)
        count = _noisy_count(train, 1 / for_count, batch_size, None if seed is None else rng)
        schedule = Schedule(count, batch_size, epochs, learning_rate)
        noise_multiplier, spent = calibrate(schedule, epsilon - for_count, delta, accountant)
        privacy = Privacy(noise_multiplier, clip_norm)
        info |= {"epsilon_spent": for_count + spent, "noise_multiplier": noise_multiplier}
    else:
        schedule, privacy = Schedule(len(train), batch_size, epochs, learning_rate), None
    info |= {"steps": schedule.steps, "batch_size": schedule.batch_size}

    if seed is None:
        seed_torch_from_system(torch)
    else:
        torch.manual_seed(seed)
    encoder = Encoder(schema)
    model = Vae(encoder.layout, hidden, latent, beta).to(device)
    trainer(model, torch.from_numpy(encoder.encode(train)).to(device), schedule, privacy)
    # How far training has moved PyTorch's own generator depends on the number of rows.
    sampler = torch.Generator().manual_seed(int(rng.integers(2**63)))
    codes = torch.randn(rows, latent, generator=sampler).to(device)
    with torch.no_grad():
        outputs = model.decoder(codes).cpu().numpy()
    if not np.isfinite(outputs).all():
        raise FloatingPointError("training diverged; lower learning_rate")
    info |= {"parameters": sum(p.numel() for p in model.parameters()), "device": device}
    return encoder.sample(outputs, rng), info


def _noisy_count(
    train: pd.DataFrame, scale: float, batch_size: int, seeded: np.random.Generator | None
) -> int:
    """Counts the rows with Laplace noise. Nothing else may read their number."""
    count = round(float(add_laplace(np.array([len(train)]), scale, seeded)[0]))
    if count < _CLEAR_COUNT * scale:  # at a tiny ε, noise alone would ask for thousands of steps
        count = min(count, batch_size)
    return max(count, 1)
