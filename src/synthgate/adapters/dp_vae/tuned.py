"""DP-SGD with exact per-sample clipping in one backward pass.

A row's gradient for a linear layer is the outer product of the layer's output gradient g and its
input a, so its squared norm, bias included, is |g|²(|a|² + 1). One backward pass gives every g.
Scaling each row's g by its clip factor before the usual product g·aᵀ gives the clipped sum, and
no per-row gradient is ever stored.

Activations are held as (replicates, features, rows). Each head's softmax then runs along
contiguous rows, and replicates of one network share each kernel. They share no number.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from .model import LOG_VARIANCE_LIMIT
from .training import Batch, Training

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
    """Trains models of one shape in place. They must all have the same clipping norm, or none."""

    def __init__(self, trainings: Sequence[Training]) -> None:
        self._trainings = trainings
        self._model, self._privacy = trainings[0].model, trainings[0].privacy
        vectors = [nn.utils.parameters_to_vector(each.model.parameters()) for each in trainings]
        self._weights = torch.stack(vectors).detach()
        for weights, each in zip(self._weights, trainings, strict=True):
            nn.utils.vector_to_parameters(weights, each.model.parameters())  # now views of it
        self._sums, self._momentum, self._energy = (
            torch.zeros_like(self._weights) for _ in range(3)
        )
        self._noise = torch.zeros_like(self._weights[0])
        self._steps = torch.zeros(len(trainings), dtype=torch.float32, device=self._weights.device)
        # Freeing one large block makes glibc keep freed memory. Otherwise it hands each step's
        # temporaries back to the kernel, and faulting them in again takes a quarter of the time.
        torch.empty(30 << 20, dtype=torch.uint8)
        parameters, sums = self._by_parameter(self._weights), self._by_parameter(self._sums)
        layers = [
            _Layer(weight, bias.unsqueeze(2), weight_sum, bias_sum)
            for weight, bias, weight_sum, bias_sum in zip(
                parameters[::2], parameters[1::2], sums[::2], sums[1::2], strict=True
            )
        ]
        self._encoder, self._decoder = layers[: len(layers) // 2], layers[len(layers) // 2 :]

    def __call__(self, batches: Sequence[Batch | None]) -> None:
        """Takes a step for each model that has a batch."""
        some = next(batch for batch in batches if batch)
        self.noisy_sums([batch or Batch(some.rows[:0], some.jitter[:0]) for batch in batches])
        for replicate, batch in enumerate(batches):
            if batch:
                self._adam(replicate)

    def noisy_sums(self, batches: Sequence[Batch]) -> Tensor:
        """Returns each model's sum of clipped gradients plus noise, flat, in parameter order."""
        rows, jitter = zip(*batches, strict=True)
        inputs, gradients = self._backpropagate(_stacked(rows), _stacked(jitter))
        if len(batches) > 1:
            is_real = _stacked([each.new_ones(len(each), 1) for each in rows])
            for gradient in gradients:
                gradient.mul_(is_real)
        if self._privacy:
            _clip(inputs, gradients, self._privacy.clip_norm)
        layers = self._encoder + self._decoder
        for layer, layer_input, gradient in zip(layers, inputs, gradients, strict=True):
            _product(gradient, layer_input.mT, out=layer.weight_sum)
            torch.sum(gradient, dim=2, out=layer.bias_sum)
        for total, each in zip(self._sums, self._trainings, strict=True):
            if each.privacy:
                deviation = each.privacy.noise_multiplier * each.privacy.clip_norm
                total.add_(self._noise.normal_(std=deviation, generator=each.device_generator))
        return self._sums

    def _by_parameter(self, flat: Tensor) -> list[Tensor]:
        shapes = [parameter.shape for parameter in self._model.parameters()]
        parts = flat.split_with_sizes([shape.numel() for shape in shapes], dim=1)
        return [part.view(len(flat), *shape) for part, shape in zip(parts, shapes, strict=True)]

    def _backpropagate(self, rows: Tensor, jitter: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Returns every layer's input, and the gradient of each row's loss at its output."""
        beta = self._model.beta
        encoder_inputs, moments = _forward(self._encoder, rows)
        mean, unclamped = moments.chunk(2, dim=1)
        log_variance = unclamped.clamp(-LOG_VARIANCE_LIMIT, LOG_VARIANCE_LIMIT)
        deviation = (log_variance / 2).exp_()
        spread = deviation * jitter
        decoder_inputs, outputs = _forward(self._decoder, mean + spread)

        at_heads = self._at_heads(outputs, rows)
        decoder_gradients = _backward(self._decoder, decoder_inputs, at_heads)
        at_code = _product(self._decoder[0].weight.mT, decoder_gradients[0])
        at_log_variance = (at_code * spread).add_(deviation.square_().sub_(1), alpha=beta).div_(2)
        at_log_variance.mul_(log_variance == unclamped)
        at_moments = torch.cat([at_code.add_(mean, alpha=beta), at_log_variance], dim=1)
        encoder_gradients = _backward(self._encoder, encoder_inputs, at_moments)
        return encoder_inputs + decoder_inputs, encoder_gradients + decoder_gradients

    def _at_heads(self, outputs: Tensor, rows: Tensor) -> Tensor:
        layout = self._model.layout
        *heads, values = outputs.split_with_sizes([*layout.blocks, layout.continuous], dim=1)
        gradient = torch.cat([*(head.softmax(dim=1) for head in heads), values], dim=1).sub_(rows)
        gradient[:, layout.discrete :].mul_(2)
        return gradient

    def _adam(self, replicate: int) -> None:
        """Calls fused Adam directly: torch.optim would import the whole compiler stack."""
        schedule = self._trainings[replicate].schedule
        torch._fused_adam_(
            [self._weights[replicate]],
            [self._sums[replicate]],
            [self._momentum[replicate]],
            [self._energy[replicate]],
            [],
            [self._steps[replicate].add_(1)],
            lr=schedule.learning_rate,
            beta1=_ADAM_DECAY[0],
            beta2=_ADAM_DECAY[1],
            eps=_ADAM_EPSILON * schedule.batch_size,  # the same as dividing the sum by the batch
            weight_decay=0,
            amsgrad=False,
            maximize=False,
        )


def train(trainings: Sequence[Training]) -> None:
    """Trains the replicates together. Each has its own schedule, batches and noise."""
    step = TunedStep(trainings)
    # Confident heads give probabilities below 1e-38, on which processors are many times slower.
    torch.set_flush_denormal(True)
    try:
        for done in range(max(each.schedule.steps for each in trainings)):
            step([each.draw_batch() if done < each.schedule.steps else None for each in trainings])
    finally:
        torch.set_flush_denormal(False)


def _stacked(tables: Sequence[Tensor]) -> Tensor:
    """Stacks tables of (rows, features) as activations are held. Zeros pad the shorter ones."""
    if len(tables) == 1:
        return tables[0].T.unsqueeze(0)
    return nn.utils.rnn.pad_sequence(list(tables), batch_first=True).mT


def _product(left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
    """Computes left @ right. On AMD processors numpy's OpenBLAS is faster than PyTorch's MKL."""
    if not left.is_cpu:
        return torch.bmm(left, right) if out is None else out.copy_(torch.bmm(left, right))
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
        gradient = _product(layer.weight.mT, gradients[0])
        torch.ops.aten.threshold_backward.grad_input(gradient, activation, 0, grad_input=gradient)
        gradients.insert(0, gradient)
    return gradients


def _clip(inputs: list[Tensor], gradients: list[Tensor], clip_norm: float) -> None:
    input_norms = torch.stack([_squared_norms(layer_input) for layer_input in inputs])
    gradient_norms = torch.stack([_squared_norms(gradient) for gradient in gradients])
    norms = input_norms.add_(1).mul_(gradient_norms).sum(dim=0).sqrt_()
    factors = (clip_norm / (norms + _NORM_FLOOR)).clamp_(max=1).unsqueeze(1)
    for gradient in gradients:
        gradient.mul_(factors)


def _squared_norms(columns: Tensor) -> Tensor:
    """Returns each column's squared norm. numpy's einsum needs no temporary copy."""
    if not columns.is_cpu:
        return columns.square().sum(dim=1)
    return torch.from_numpy(np.einsum("rij,rij->rj", columns.numpy(), columns.numpy()))
