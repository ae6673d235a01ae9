"""Checks the DP-VAE's step on a GPU against the CPU, and times it.

It needs only torch and numpy. With Opacus installed, it times that too.
"""

import argparse
import copy
import sys
import time
import types
import warnings
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import torch

BATCH = 512
LATENT = 32
CLIP_NORM = 5.0
ADULT_BLOCKS = (10, 9, 10, 16, 10, 7, 15, 6, 5, 2, 10, 10, 10, 42, 2)
ADULT_CONTINUOUS = 6
REPLICATES = 5
SOURCE = Path(__file__).resolve().parent.parent / "src" / "synthgate"

# The package's own __init__ would import pandas.
sys.modules["dp_vae"] = types.ModuleType("dp_vae")
sys.modules["dp_vae"].__path__ = [str(SOURCE / "adapters" / "dp_vae")]
layout, model, schedule, training, tuned = (
    import_module(f"dp_vae.{name}") for name in ("layout", "model", "schedule", "training", "tuned")
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=300, help="to time")
    options = parser.parse_args()
    device = options.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA GPU. Check the driver and that it is a CUDA build.")
    torch.set_num_threads(1)  # as in a worker
    torch.manual_seed(0)
    vae = model.Vae(layout.Layout(ADULT_BLOCKS, ADULT_CONTINUOUS), [256, 128], LATENT, beta=0.1)
    rows, jitter = made_up_rows(BATCH), torch.randn(BATCH, LATENT)

    def noisy_sum(noise_multiplier: float) -> torch.Tensor:
        step = tuned.TunedStep([training_of(vae, rows, device, noise_multiplier)])
        return step.noisy_sums([training.Batch(rows.to(device), jitter.to(device))])[0].cpu()

    expected = clipped_sum_row_by_row(vae, rows, jitter)
    error = float((noisy_sum(0) - expected).norm() / expected.norm())
    scale = float((noisy_sum(1) - expected).std() / CLIP_NORM)
    data = made_up_rows(BATCH * options.steps)
    apart = differs_together(vae, data, device)
    checks = {
        f"clipped gradients differ from the CPU's by {error:.1e}": error < 1e-3,
        f"the noise is {scale:.3f} of its stated scale": abs(scale - 1) < 0.01,
        "training lowers the loss": learns(vae, data, device),
        f"a replicate beside others differs from itself alone by {apart:.1e}": apart < 1e-2,
    }
    if device == "cuda":
        checks["no step waits for the GPU"] = never_waits(vae, data)
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "torch", torch.__version__)
    for statement, holds in checks.items():
        print("ok   " if holds else "WRONG", statement)
    compare_speed(vae, data, device)
    return int(not all(checks.values()))


def made_up_rows(count: int) -> torch.Tensor:
    blocks = [torch.eye(size)[torch.randint(2, (count,))] for size in ADULT_BLOCKS]
    return torch.cat([*blocks, 2 * torch.rand(count, ADULT_CONTINUOUS) - 1], dim=1)


def clipped_sum_row_by_row(
    vae: torch.nn.Module, rows: torch.Tensor, jitter: torch.Tensor
) -> torch.Tensor:
    total = torch.zeros(sum(parameter.numel() for parameter in vae.parameters()))
    for row, draw in zip(rows.split(1), jitter.split(1), strict=True):
        parts = torch.autograd.grad(vae(row, draw).sum(), list(vae.parameters()))
        gradient = torch.cat([part.flatten() for part in parts])
        total += gradient * (CLIP_NORM / gradient.norm()).clamp(max=1)
    return total


def training_of(
    vae: torch.nn.Module, rows: torch.Tensor, device: str, noise_multiplier: float = 1
) -> "training.Training":
    """One epoch over the rows, for a copy of the model."""
    plan = schedule.Schedule(len(rows), BATCH, 1, 1e-3)
    privacy = schedule.Privacy(noise_multiplier, CLIP_NORM)
    moved, generators = copy.deepcopy(vae).to(device), training.own_generators(device)
    return training.Training(moved, rows.to(device), plan, privacy, *generators)


def learns(vae: torch.nn.Module, rows: torch.Tensor, device: str) -> bool:
    one = training_of(vae, rows, device)
    probe = one.data[:BATCH], torch.zeros(BATCH, LATENT, device=device)
    before = one.model(*probe).mean().item()
    tuned.train([one])
    return one.model(*probe).mean().item() < before


def differs_together(vae: torch.nn.Module, rows: torch.Tensor, device: str) -> float:
    """Returns the distance between the two sets of weights, over how far training moved them."""
    alone, beside = (training_of(vae, rows, device) for _ in range(2))
    torch.manual_seed(1)
    tuned.train([alone])
    tuned.train([training_of(vae, rows.flip(0), device), beside])
    start, one, other = (
        torch.nn.utils.parameters_to_vector(each.parameters()).detach().cpu()
        for each in (vae, alone.model, beside.model)
    )
    return float((one - other).norm() / (one - start).norm())


def never_waits(vae: torch.nn.Module, rows: torch.Tensor) -> bool:
    trainings = [training_of(vae, rows[: 10 * BATCH], "cuda") for _ in range(2)]
    torch.cuda.set_sync_debug_mode("error")
    try:
        tuned.train(trainings)
    except RuntimeError as error:
        print(error)
        return False
    finally:
        torch.cuda.set_sync_debug_mode("default")
    return True


def compare_speed(vae: torch.nn.Module, rows: torch.Tensor, device: str) -> None:
    def seconds_per_step(train: Callable, count: int, rows: torch.Tensor = rows) -> float:
        for _ in range(2):  # the first turn warms up
            trainings = [training_of(vae, rows, device) for _ in range(count)]
            started = time.perf_counter()
            train(trainings)
            next(trainings[0].model.parameters()).sum().item()  # waits for the GPU
        return (time.perf_counter() - started) / count / trainings[0].schedule.steps

    alone, together = (seconds_per_step(tuned.train, count) for count in (1, REPLICATES))
    print(f"a step takes {1000 * alone:.2f} ms")
    print(f"  {alone / together:.2f} times as fast with {REPLICATES} replicates together")
    if sys.modules.get("opacus", ...) is None or not find_spec("opacus"):
        print("Install opacus to compare with it.")
        return
    warnings.simplefilter("ignore")
    stock, fewer = import_module("dp_vae.stock"), rows[: max(len(rows) // 10, BATCH)]
    for mode in ("hooks", "ghost"):
        theirs = seconds_per_step(lambda one, mode=mode: stock.train(*one, mode=mode), 1, fewer)
        print(f"  {theirs / alone:.1f} times as fast as Opacus with {mode}, each alone")


if __name__ == "__main__":
    sys.exit(main())
