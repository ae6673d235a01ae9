"""Checks the DP-VAE's step on a GPU against the CPU, and times it.

It needs only torch and numpy. With Opacus installed, it times that too.
"""

import argparse
import copy
import subprocess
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
REPLICATES = 4  # at once, each in a process of its own, as the cards share a GPU
SOURCE = Path(__file__).resolve().parent.parent / "src" / "synthgate"

# The packages' own __init__ would import pandas.
for package, folder in {"dp_vae": "adapters/dp_vae", "tracing": "worker/tracing"}.items():
    sys.modules[package] = types.ModuleType(package)
    sys.modules[package].__path__ = [str(SOURCE / folder)]
layout, model, schedule, tuned = (
    import_module(f"dp_vae.{name}") for name in ("layout", "model", "schedule", "tuned")
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=300, help="to time")
    parser.add_argument("--replicate", choices=["ours", "hooks", "ghost"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    device = options.device
    if device == "cuda" and not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA GPU. Check the driver and that it is a CUDA build.")
    torch.set_num_threads(1)  # as in a worker
    torch.manual_seed(0)
    vae = model.Vae(layout.Layout(ADULT_BLOCKS, ADULT_CONTINUOUS), [256, 128], LATENT, beta=0.1)
    rows, jitter = made_up_rows(BATCH), torch.randn(BATCH, LATENT)
    if options.replicate:
        return replicate(options.replicate, vae.to(device), rows.to(device), options.steps)

    def noisy_sum(noise_multiplier: float, rows: torch.Tensor = rows) -> torch.Tensor:
        privacy = schedule.Privacy(noise_multiplier, CLIP_NORM)
        moved = copy.deepcopy(vae).to(device)
        step = tuned.TunedStep(moved, privacy, learning_rate=1e-3, batch_size=BATCH)
        return step.noisy_sum(rows.to(device), jitter.to(device)).cpu()

    expected = clipped_sum_row_by_row(vae, rows, jitter)
    error = float((noisy_sum(0) - expected).norm() / expected.norm())
    scale = float((noisy_sum(1) - expected).std() / CLIP_NORM)
    checks = {
        f"clipped gradients differ from the CPU's by {error:.1e}": error < 1e-3,
        f"the noise is {scale:.3f} of its stated scale": abs(scale - 1) < 0.01,
        "training lowers the loss": learns(vae, device, options.steps),
        "the trace sees the noise, and freezes it": is_traced(lambda rows: noisy_sum(1, rows)),
    }
    print(torch.cuda.get_device_name() if device == "cuda" else "CPU", "torch", torch.__version__)
    for statement, holds in checks.items():
        print("ok   " if holds else "WRONG", statement)
    compare_speed(device, options.steps)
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


def learns(vae: torch.nn.Module, device: str, steps: int) -> bool:
    vae, rows = copy.deepcopy(vae).to(device), made_up_rows(BATCH * steps).to(device)
    probe = rows[:BATCH], torch.zeros(BATCH, LATENT, device=device)
    before = vae(*probe).mean().item()
    plan = schedule.Schedule(len(rows), BATCH, 1, 1e-3)
    tuned.train(vae, rows, plan, schedule.Privacy(1, CLIP_NORM))
    return vae(*probe).mean().item() < before


def is_traced(noisy_sum: Callable[[torch.Tensor], torch.Tensor]) -> bool:
    """Its hooks stay in place, so this is the last check."""
    tape = import_module("tracing.tape").Tape
    import_module("tracing.torch_noise").install(torch, seed=0)
    recording, sums = tape(sampled_rows=None), []
    for rows in (made_up_rows(BATCH), made_up_rows(BATCH)):
        tape.playing = tape(recording, sampled_rows=None) if sums else recording
        sums.append(noisy_sum(rows))
        tape.playing = None
    return [event.tag.scale for event in recording.events] == [CLIP_NORM] and torch.equal(*sums)


def compare_speed(device: str, steps: int) -> None:
    has_opacus = sys.modules.get("opacus", ...) is not None and find_spec("opacus")
    for count, what in [(1, "a step"), (REPLICATES, f"a step of {REPLICATES} replicates at once")]:
        ours = seconds_per_step("ours", count, device, steps)
        print(f"{what} takes {1000 * ours:.2f} ms")
        for mode in ("hooks", "ghost") if has_opacus else ():
            theirs = seconds_per_step(mode, count, device, max(steps // 10, 1))
            print(f"  {theirs / ours:.1f} times as fast as Opacus with {mode}")
    if not has_opacus:
        print("Install opacus to compare with it.")


def seconds_per_step(trainer: str, count: int, device: str, steps: int) -> float:
    command = [sys.executable, __file__, f"--replicate={trainer}", f"--device={device}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([*command, f"--steps={steps}"], **pipes) for _ in range(count)]
    for process in processes:
        process.stdout.readline()  # it is warm
    for process in processes:
        process.stdin.close()
    seconds = [float(process.stdout.read()) for process in processes]
    for process in processes:
        process.wait()
    return max(seconds) / steps


def replicate(trainer: str, vae: torch.nn.Module, rows: torch.Tensor, steps: int) -> int:
    """Warms up, waits until its input is closed, and prints the seconds that its steps take."""
    warnings.simplefilter("ignore")
    torch.set_flush_denormal(True)  # as in training
    privacy = schedule.Privacy(1, CLIP_NORM)
    if trainer == "ours":
        step = tuned.TunedStep(vae, privacy, learning_rate=1e-3, batch_size=BATCH)
    else:
        plan = schedule.Schedule(BATCH, BATCH, 1, 1e-3)
        step = import_module("dp_vae.stock").OpacusStep(vae, rows, plan, privacy, mode=trainer)

    def timed(count: int) -> float:
        started = time.perf_counter()
        for _ in range(count):
            step(rows, torch.randn(LATENT, BATCH, device=rows.device).T)
        next(vae.parameters()).sum().item()  # waits for the GPU
        return time.perf_counter() - started

    print(timed(3), flush=True)
    sys.stdin.read()
    print(timed(steps))
    return 0


if __name__ == "__main__":
    sys.exit(main())
