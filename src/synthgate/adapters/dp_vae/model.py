"""The network and its loss, in plain PyTorch. The tuned step is tested against this."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from .layout import Layout

# Noise can push a log-variance far enough for exp() to overflow.
LOG_VARIANCE_LIMIT = 20.0


class Vae(nn.Module):
    def __init__(self, layout: Layout, hidden: Sequence[int], latent: int, beta: float) -> None:
        super().__init__()
        self.layout = layout
        self.latent = latent
        self.beta = beta
        self.encoder = _perceptron([layout.width, *hidden, 2 * latent])
        self.decoder = _perceptron([latent, *reversed(hidden), layout.width])

    def forward(self, rows: Tensor, jitter: Tensor) -> Tensor:
        """Returns each row's loss. `jitter` is the standard normal draw for its latent code."""
        mean, log_variance = self.encoder(rows).chunk(2, dim=1)
        log_variance = log_variance.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        outputs = self.decoder(mean + (log_variance / 2).exp() * jitter)
        divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum(dim=1) / 2
        loss: Tensor = self._reconstruction(outputs, rows) + self.beta * divergence
        return loss

    def _reconstruction(self, outputs: Tensor, rows: Tensor) -> Tensor:
        # For a block of two, softmax cross-entropy is binary cross-entropy on the logits' gap.
        *heads, values = outputs.split_with_sizes([*self.layout.blocks, self.layout.continuous], 1)
        log_probabilities = torch.cat([head.log_softmax(dim=1) for head in heads], dim=1)
        cross_entropy = -(log_probabilities * rows[:, : self.layout.discrete]).sum(dim=1)
        return cross_entropy + (values - rows[:, self.layout.discrete :]).square().sum(dim=1)


def _perceptron(widths: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers[:-1])
