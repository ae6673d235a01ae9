"""One replicate's training: its model, rows and randomness, and the batches that it draws."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from .model import Vae
from .schedule import Privacy, Schedule


class Batch(NamedTuple):
    rows: Tensor
    jitter: Tensor  # the standard normal draw for each row's latent code


@dataclass(frozen=True)
class Training:
    """Without `privacy` it neither clips nor adds noise. A generator of None is PyTorch's own."""

    model: Vae
    data: Tensor
    schedule: Schedule
    privacy: Privacy | None
    cpu_generator: Generator | None = None
    device_generator: Generator | None = None

    def draw_batch(self) -> Batch:
        device, latent = self.data.device, self.model.latent
        chosen = poisson_sample(len(self.data), self.schedule.sample_rate, self.cpu_generator)
        jitter = torch.randn(latent, len(chosen), device=device, generator=self.device_generator)
        if self.data.is_cuda:
            chosen = chosen.pin_memory()  # a copy from other memory waits for all queued kernels
        return Batch(self.data.index_select(0, chosen.to(device, non_blocking=True)), jitter.T)


def own_generators(device: str) -> tuple[Generator, Generator]:
    """Copies PyTorch's generators, so that a replicate draws the same beside others as alone."""
    on_cpu = Generator()
    on_cpu.set_state(torch.get_rng_state())
    if device == "cpu":
        return on_cpu, on_cpu
    return on_cpu, Generator(device).manual_seed(torch.initial_seed())


def poisson_sample(population: int, rate: float, generator: Generator | None = None) -> Tensor:
    """Draws indices that each appear with probability `rate`, independently.

    The gaps between such indices are geometric, so this draws per chosen row, not per row.
    """
    if rate >= 1:
        return torch.arange(population)
    gaps = torch.empty(0, dtype=torch.float64)
    while gaps.sum() < population:
        more = torch.empty(int(1.2 * population * rate) + 8, dtype=torch.float64)
        gaps = torch.cat([gaps, more.geometric_(rate, generator=generator).clamp_(min=1)])
    indices = gaps.cumsum(dim=0).long() - 1
    return indices[indices < population]
