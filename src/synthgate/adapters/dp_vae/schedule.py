"""How long training runs, and the noise that keeps it within its budget."""

from __future__ import annotations

import contextlib
import hashlib
import json
import math
import os
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

_UNSPENT_SHARE = 0.002  # calibration stops once it leaves at most this share of ε unspent
_MAX_ATTEMPTS = 40
# Opacus's default orders stop at 63, which cannot certify ε ≤ 0.1 at δ = 1e-5.
_HIGH_RDP_ORDERS = [80, 96, 128, 192, 256, 384, 512, 768, 1024]


@dataclass(frozen=True)
class Schedule:
    """Says how long training runs.

    Opacus's convention: an epoch is ⌈rows / batch⌉ steps, and the rate is one over that.
    """

    rows: int  # a noisy count, if training is private
    asked_batch_size: int
    epochs: int
    learning_rate: float

    @property
    def steps_per_epoch(self) -> int:
        return math.ceil(self.rows / self.asked_batch_size)

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    @property
    def sample_rate(self) -> float:
        return 1 / self.steps_per_epoch

    @property
    def batch_size(self) -> int:
        return self.rows // self.steps_per_epoch


@dataclass(frozen=True)
class Privacy:
    noise_multiplier: float
    clip_norm: float


def calibrate(
    schedule: Schedule, epsilon: float, delta: float, accountant: str
) -> tuple[float, float]:
    """Returns the noise multiplier for this budget and the ε that it spends, cached on disk."""
    if accountant not in ("prv", "rdp"):
        raise ValueError(f"accountant is {accountant!r}; set it to 'prv' or 'rdp'")
    question = (epsilon, delta, schedule.sample_rate, schedule.steps, accountant)
    cache = os.environ.get("SYNTHGATE_CACHE")
    if not cache:
        return _search(*question)
    identity = repr((question, version("opacus"))).encode() + Path(__file__).read_bytes()
    path = Path(cache, "noise", f"{hashlib.sha256(identity).hexdigest()}.json")
    with contextlib.suppress(OSError, ValueError, TypeError):
        noise_multiplier, spent = json.loads(path.read_text())
        return float(noise_multiplier), float(spent)
    answer = _search(*question)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(answer))  # half of it is no JSON, and would be found again
    return answer


def _search(
    epsilon: float, delta: float, sample_rate: float, steps: int, accountant: str
) -> tuple[float, float]:
    """Finds σ by a secant search on log ε against log σ, which is nearly a straight line.

    Opacus's own bisection visits small σ, where one PRV evaluation takes seconds and gigabytes.
    """
    aim = epsilon * (1 - _UNSPENT_SHARE / 2)
    # The central-limit approximation of DP-SGD, as a first guess.
    sigma = 0.6 + sample_rate * math.sqrt(2 * steps * math.log(1 / delta)) / epsilon
    previous: tuple[float, float] | None = None
    for _ in range(_MAX_ATTEMPTS):
        spent = _epsilon_spent(sigma, epsilon, delta, sample_rate, steps, accountant)
        if epsilon * (1 - _UNSPENT_SHARE) <= spent <= epsilon:
            return sigma, spent
        if not 0 < spent < math.inf:
            break
        slope = -1.5
        if previous is not None:
            slope = min(math.log(spent / previous[1]) / math.log(sigma / previous[0]), -0.5)
        previous = sigma, spent
        sigma *= min(max((aim / spent) ** (1 / slope), 0.7), 2)
    raise ValueError(
        f"the {accountant} accountant finds no noise level for this epsilon and delta; "
        "choose a less extreme budget or the other accountant"
    )


def _epsilon_spent(
    sigma: float, target: float, delta: float, sample_rate: float, steps: int, accountant: str
) -> float:
    from opacus.accountants import RDPAccountant, create_accountant  # slow, and often not needed

    ledger = create_accountant(accountant)
    ledger.history = [(sigma, sample_rate, steps)]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # advice on RDP orders; the bound holds regardless
        if accountant == "rdp":
            orders = [*RDPAccountant.DEFAULT_ALPHAS, *_HIGH_RDP_ORDERS]
            return float(ledger.get_epsilon(delta, alphas=orders))
        # The result includes this error. Opacus's fixed 0.01 swamps a small ε and makes the
        # grid huge for a large one.
        error = min(target / 10, max(0.01, target / 1000))
        return float(ledger.get_epsilon(delta, eps_error=error))
