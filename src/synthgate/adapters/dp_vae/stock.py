"""The same training by stock Opacus: the yardstick for the tuned step's results and speed."""

from __future__ import annotations

from typing import Any

import torch
from opacus import PrivacyEngine
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

from .model import Vae
from .schedule import Privacy, Schedule
from .training import Training


class OpacusStep:
    """Trains `model` in place. `mode` is Opacus's `grad_sample_mode`: "hooks" or "ghost"."""

    def __init__(
        self, model: Vae, data: Tensor, schedule: Schedule, privacy: Privacy | None, mode: str
    ) -> None:
        self.optimizer: Any = torch.optim.Adam(model.parameters(), lr=schedule.learning_rate)
        self.loader: Any = DataLoader(TensorDataset(data), schedule.asked_batch_size, shuffle=True)
        self._model: Any = model
        self._criterion: Any = _MeanLoss()
        if privacy is None:
            return
        self._model, self.optimizer, *criterion, self.loader = PrivacyEngine().make_private(
            module=model,
            optimizer=self.optimizer,
            criterion=self._criterion,
            data_loader=self.loader,
            noise_multiplier=privacy.noise_multiplier,
            max_grad_norm=privacy.clip_norm,
            grad_sample_mode=mode,
        )
        if criterion:
            (self._criterion,) = criterion
        # Opacus took these from the exact number of rows.
        self.loader.batch_sampler.sample_rate = schedule.sample_rate
        self.loader.batch_sampler.steps = schedule.steps_per_epoch
        self.optimizer.expected_batch_size = schedule.batch_size

    def __call__(self, rows: Tensor, jitter: Tensor) -> None:
        self.optimizer.zero_grad()
        self._criterion(self._model(rows, jitter), rows).backward()
        self.optimizer.step()


class _MeanLoss:
    """Averages the rows' losses. Ghost clipping needs to be able to switch that off."""

    def __init__(self) -> None:
        self.reduction = "mean"

    def __call__(self, losses: Tensor, _rows: Tensor) -> Tensor:
        return losses if self.reduction == "none" else losses.mean()


def train(training: Training, mode: str = "hooks") -> None:
    model, data, schedule = training.model, training.data, training.schedule
    step = OpacusStep(model, data, schedule, training.privacy, mode)
    for _ in range(schedule.epochs):
        for (rows,) in step.loader:
            step(rows, torch.randn(len(rows), model.latent, device=data.device))
