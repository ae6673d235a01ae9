"""Encode, calibrate, train and sample."""

from __future__ import annotations

import math
import secrets
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from ..bins import with_edges
from . import tuned
from .encoding import Encoder
from .model import Vae
from .schedule import Privacy, Schedule, calibrate

Trainer = Callable[[Vae, torch.Tensor, Schedule, Privacy | None], None]
Result = tuple[pd.DataFrame, dict[str, Any]]


def synthesize(train: pd.DataFrame, schema: Mapping[str, Any], **settings: Any) -> Result:
    return with_edges(partial(_synthesize, tuned.train), train, schema, **settings)


def synthesize_with_opacus(
    train: pd.DataFrame, schema: Mapping[str, Any], **settings: Any
) -> Result:
    from . import stock  # importing Opacus takes seconds

    return with_edges(partial(_synthesize, stock.train), train, schema, **settings)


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
    schedule = Schedule(len(train), batch_size, epochs, learning_rate)
    info: dict[str, Any] = {"steps": schedule.steps, "batch_size": schedule.batch_size}
    privacy = None
    if math.isfinite(epsilon):
        noise_multiplier, spent = calibrate(schedule, epsilon, delta, accountant)
        privacy = Privacy(noise_multiplier, clip_norm)
        info |= {"epsilon_spent": spent, "noise_multiplier": noise_multiplier}

    seed = secrets.randbits(63) if seed is None else seed
    torch.manual_seed(seed)
    encoder = Encoder(schema)
    model = Vae(encoder.layout, hidden, latent, beta).to(device)
    trainer(model, torch.from_numpy(encoder.encode(train)).to(device), schedule, privacy)
    with torch.no_grad():
        outputs = model.decoder(torch.randn(rows, latent, device=device)).cpu().numpy()
    if not np.isfinite(outputs).all():
        raise FloatingPointError("training diverged; lower learning_rate")
    info |= {"parameters": sum(p.numel() for p in model.parameters()), "device": device}
    return encoder.sample(outputs, np.random.default_rng(seed)), info
