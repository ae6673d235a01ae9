"""Checks the DP-VAE's step on a GPU against the CPU, and times it. Needs only torch and numpy."""

import argparse
import copy
import sys
import time
import types
from importlib import import_module
from pathlib import Path

import torch

BATCH = 512
LATENT = 32
CLIP_NORM = 5.0
ADULT_BLOCKS = (10, 9, 10, 16, 10, 7, 15, 6, 5, 2, 10, 10, 10, 42, 2)
ADULT_CONTINUOUS = 6
SOURCE = Path(__file__).resolve().parent.parent / "src" / "synthgate" / "_adapters" / "dp_vae"

# The package's own __init__ would import pandas.
sys.modules["dp_vae"] = types.ModuleType("dp_vae")
sys.modules["dp_vae"].__path__ = [str(SOURCE)]
layout, model, schedule, tuned = (
    import_module(f"dp_vae.{name}") for name in ("layout", "model", "schedule", "tuned")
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
        privacy = schedule.Privacy(noise_multiplier, CLIP_NORM)
        moved = copy.deepcopy(vae).to(device)
        step = tuned.TunedStep(moved, privacy, learning_rate=1e-3, batch_size=BATCH)
        return step.noisy_sum(rows.to(device), jitter.to(device)).cpu()

    expected = clipped_sum_row_by_row(vae, rows, jitter)
    error = float((noisy_sum(0) - expected).norm() / expected.norm())
    scale = float((noisy_sum(1) - expected).std() / CLIP_NORM)
    milliseconds, learned = train(vae, device, options.steps)
    checks = {
        f"clipped gradients differ from the CPU's by {error:.1e}": error < 1e-3,
        f"the noise is {scale:.3f} of its stated scale": abs(scale - 1) < 0.01,
        "training lowers the loss": learned,
    }
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "torch", torch.__version__)
    for statement, holds in checks.items():
        print("ok   " if holds else "WRONG", statement)
    print(f"a step takes {milliseconds:.2f} ms")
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


def train(vae: torch.nn.Module, device: str, steps: int) -> tuple[float, bool]:
    """Milliseconds per step of the real training loop, and whether the loss fell."""
    vae, rows = copy.deepcopy(vae).to(device), made_up_rows(BATCH * steps).to(device)
    probe = rows[:BATCH], torch.zeros(BATCH, LATENT, device=device)
    before = vae(*probe).mean().item()
    started = time.perf_counter()
    tuned.train(
        vae, rows, schedule.Schedule(len(rows), BATCH, 1, 1e-3), schedule.Privacy(1, CLIP_NORM)
    )
    after = vae(*probe).mean().item()  # which also waits for the GPU
    return 1000 * (time.perf_counter() - started) / steps, after < before


if __name__ == "__main__":
    sys.exit(main())
