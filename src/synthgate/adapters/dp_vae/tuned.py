"""DP-SGD with exact per-sample clipping in one backward pass.

A row's gradient for a linear layer is the outer product of the layer's output gradient g and its
input a, so its squared norm, bias included, is |g|²(|a|² + 1). One backward pass gives every g.
Scaling each row's g by its clip factor before the usual product g·aᵀ gives the clipped sum, and
no per-row gradient is ever stored.

Activations are held as (features, rows): each head's softmax then runs along contiguous rows.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .model import LOG_VARIANCE_LIMIT, Vae
from .schedule import Privacy, Schedule

_NORM_FLOOR = 1e-6  # Opacus adds the same before dividing.
_ADAM_DECAY = (0.9, 0.999)
_ADAM_EPSILON = 1e-8


@dataclass(frozen=True)
class _Layer:
    weight: Tensor
    bias: Tensor
    weight_sum: Tensor
    bias_sum: Tensor


class TunedStep:
    """Trains `model` in place. Without `privacy` it neither clips nor adds noise."""

    def __init__(
        self, model: Vae, privacy: Privacy | None, *, learning_rate: float, batch_size: float
    ) -> None:
        self._model = model
        self._privacy = privacy
        self._learning_rate = learning_rate
        self._batch_size = batch_size
        self._weights = nn.utils.parameters_to_vector(model.parameters()).detach()
        nn.utils.vector_to_parameters(self._weights, model.parameters())  # now views of one buffer
        self._sum, self._noise, self._momentum, self._energy = (
            torch.zeros_like(self._weights) for _ in range(4)
        )
        self._steps = torch.zeros((), dtype=torch.float32, device=self._weights.device)
        # Freeing one large block makes glibc keep freed memory. Otherwise it hands each step's
        # temporaries back to the kernel, and faulting them in again takes a quarter of the time.
        torch.empty(30 << 20, dtype=torch.uint8)
        parameters = [parameter.detach() for parameter in model.parameters()]
        sums = self._sum.split_with_sizes([parameter.numel() for parameter in parameters])
        layers = [
            _Layer(weight, bias[:, None], weight_sum.view_as(weight), bias_sum)
            for weight, bias, weight_sum, bias_sum in zip(
                parameters[::2], parameters[1::2], sums[::2], sums[1::2], strict=True
            )
        ]
        self._encoder, self._decoder = layers[: len(layers) // 2], layers[len(layers) // 2 :]

    def __call__(self, rows: Tensor, jitter: Tensor) -> None:
        self.noisy_sum(rows, jitter)
        self._adam()

    def noisy_sum(self, rows: Tensor, jitter: Tensor) -> Tensor:
        """Returns the sum of the rows' clipped gradients plus noise, flat, in parameter order."""
        inputs, gradients = self._backpropagate(rows.T, jitter.T)
        if self._privacy:
            _clip(inputs, gradients, self._privacy.clip_norm)
        layers = self._encoder + self._decoder
        for layer, layer_input, gradient in zip(layers, inputs, gradients, strict=True):
            _product(gradient, layer_input.T, out=layer.weight_sum)
            torch.sum(gradient, dim=1, out=layer.bias_sum)
        if self._privacy:
            deviation = self._privacy.noise_multiplier * self._privacy.clip_norm
            self._sum.add_(self._noise.normal_(std=deviation))
        return self._sum

    def _backpropagate(self, rows: Tensor, jitter: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Returns every layer's input, and the gradient of each row's loss at its output."""
        beta = self._model.beta
        encoder_inputs, moments = _forward(self._encoder, rows)
        mean, unclamped = moments.chunk(2)
        log_variance = unclamped.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        deviation = (log_variance / 2).exp_()
        spread = deviation * jitter
        decoder_inputs, outputs = _forward(self._decoder, mean + spread)

        at_heads = self._at_heads(outputs, rows)
        decoder_gradients = _backward(self._decoder, decoder_inputs, at_heads)
        at_code = _product(self._decoder[0].weight.T, decoder_gradients[0])
        at_log_variance = (at_code * spread).add_(deviation.square_().sub_(1), alpha=beta).div_(2)
        at_log_variance.mul_(log_variance == unclamped)
        at_moments = torch.cat([at_code.add_(mean, alpha=beta), at_log_variance])
        encoder_gradients = _backward(self._encoder, encoder_inputs, at_moments)
        return encoder_inputs + decoder_inputs, encoder_gradients + decoder_gradients

    def _at_heads(self, outputs: Tensor, rows: Tensor) -> Tensor:
        layout = self._model.layout
        *heads, values = outputs.split_with_sizes([*layout.blocks, layout.continuous])
        gradient = torch.cat([*(head.softmax(dim=0) for head in heads), values]).sub_(rows)
        gradient[layout.discrete :].mul_(2)
        return gradient

    def _adam(self) -> None:
        """Calls fused Adam directly: torch.optim would import the whole compiler stack."""
        torch._fused_adam_(
            [self._weights],
            [self._sum],
            [self._momentum],
            [self._energy],
            [],
            [self._steps.add_(1)],
            lr=self._learning_rate,
            beta1=_ADAM_DECAY[0],
            beta2=_ADAM_DECAY[1],
            eps=_ADAM_EPSILON * self._batch_size,  # the same as dividing the sum by the batch
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )


def train(model: Vae, data: Tensor, schedule: Schedule, privacy: Privacy | None) -> None:
    step = TunedStep(
        model, privacy, learning_rate=schedule.learning_rate, batch_size=schedule.batch_size
    )
    # Confident heads give probabilities below 1e-38, on which processors are many times slower.
    torch.set_flush_denormal(True)
    try:
        for _ in range(schedule.steps):
            chosen = poisson_sample(len(data), schedule.sample_rate).to(data.device)
            jitter = torch.randn(model.latent, len(chosen), device=data.device).T
            step(data.index_select(0, chosen), jitter)
    finally:
        torch.set_flush_denormal(False)


def poisson_sample(population: int, rate: float) -> Tensor:
    """Draws indices that each appear with probability `rate`, independently.

    The gaps between such indices are geometric, so this draws per chosen row, not per row.
    """
    if rate >= 1:
        return torch.arange(population)
    gaps = torch.empty(0, dtype=torch.float64)
    while gaps.sum() < population:
        more = torch.empty(int(1.2 * population * rate) + 8, dtype=torch.float64)
        gaps = torch.cat([gaps, more.geometric_(rate).clamp_(min=1)])
    indices = gaps.cumsum(dim=0).long() - 1
    return indices[indices < population]


def _product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Computes left @ right. On AMD processors numpy's OpenBLAS is faster than PyTorch's MKL."""
    if not left.is_cpu:
        return torch.mm(left, right, out=out)
    into = None if out is None else out.numpy()
    return torch.from_numpy(np.matmul(left.numpy(), right.numpy(), out=into))


def _forward(layers: list[_Layer], activation: Tensor) -> tuple[list[Tensor], Tensor]:
    inputs = []
    for layer in layers:
        inputs.append(activation)
        activation = _product(layer.weight, activation).add_(layer.bias)
        if layer is not layers[-1]:
            activation.relu_()
    return inputs, activation


def _backward(layers: list[_Layer], inputs: list[Tensor], at_output: Tensor) -> list[Tensor]:
    gradients = [at_output]
    for layer, activation in zip(layers[:0:-1], inputs[:0:-1], strict=True):
        gradient = _product(layer.weight.T, gradients[0])
        torch.ops.aten.threshold_backward.grad_input(gradient, activation, 0, grad_input=gradient)
        gradients.insert(0, gradient)
    return gradients


def _clip(inputs: list[Tensor], gradients: list[Tensor], clip_norm: float) -> None:
    input_norms = torch.stack([_squared_norms(layer_input) for layer_input in inputs])
    gradient_norms = torch.stack([_squared_norms(gradient) for gradient in gradients])
    norms = input_norms.add_(1).mul_(gradient_norms).sum(dim=0).sqrt_()
    factors = (clip_norm / (norms + _NORM_FLOOR)).clamp_(max=1)
    for gradient in gradients:
        gradient.mul_(factors)


def _squared_norms(columns: Tensor) -> Tensor:
    """Returns each column's squared norm. numpy's einsum needs no temporary copy."""
    if not columns.is_cpu:
        return columns.square().sum(dim=0)
    return torch.from_numpy(np.einsum("ij,ij->j", columns.numpy(), columns.numpy()))
