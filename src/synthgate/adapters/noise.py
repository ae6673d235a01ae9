"""Privacy noise: from OpenDP's samplers, or from numpy's for a fit that has a seed.

OpenDP draws from the system's entropy and computes exactly, so no rounding gives a value away.
It takes no seed. It is imported late, and without its prelude, which takes seconds.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray


def add_laplace(
    counts: NDArray[Any], scale: float, seeded: np.random.Generator | None
) -> NDArray[np.float64]:
    """Adds Laplace noise to each count, from `seeded` if there is one."""
    if seeded is None:
        return secure_laplace(counts, scale)
    noisy: NDArray[np.float64] = counts + seeded.laplace(scale=scale, size=counts.shape)
    return noisy


def add_gaussian(
    counts: NDArray[Any], scale: float, seeded: np.random.Generator | None
) -> NDArray[np.float64]:
    """Adds Gaussian noise to each count. Moving one count by 1 costs ρ = 1 / (2 `scale`²)."""
    if seeded is None:
        from opendp import measurements, metrics

        return _secure(measurements.make_gaussian, metrics.l2_distance(T="i64"), counts, scale)
    noisy: NDArray[np.float64] = counts + seeded.normal(scale=scale, size=counts.shape)
    return noisy


def choose(scores: NDArray[np.float64], scale: float, seeded: np.random.Generator | None) -> int:
    """Picks the index of a high score, by the exponential mechanism.

    Moving each score by up to 1 costs ε = 2 / `scale`, or ρ = ε² / 8.
    """
    if seeded is None:
        return _secure_choice(scores, scale)
    odds = np.exp((scores - scores.max()) / scale)
    return int(seeded.choice(len(scores), p=odds / odds.sum()))


def secure_laplace(counts: NDArray[Any], scale: float) -> NDArray[np.float64]:
    """Adds discrete Laplace noise to each count. Moving one count by 1 costs ε = 1 / `scale`."""
    from opendp import measurements, metrics

    return _secure(measurements.make_laplace, metrics.l1_distance(T="i64"), counts, scale)


def _secure(make: Any, metric: Any, counts: NDArray[Any], scale: float) -> NDArray[np.float64]:
    from opendp import domains, mod

    exact = np.asarray(counts)
    if not np.array_equal(exact, np.round(exact)):
        raise ValueError("counts must be whole numbers")
    mod.enable_features("contrib")
    domain = domains.vector_domain(domains.atom_domain(T="i64"))
    noisy = make(domain, metric, _checked(scale))(exact.astype(np.int64).ravel().tolist())
    return np.array(noisy, dtype=np.float64).reshape(exact.shape)


def _secure_choice(scores: NDArray[np.float64], scale: float) -> int:
    from opendp import domains, measurements, measures, metrics, mod

    mod.enable_features("contrib")
    domain = domains.vector_domain(domains.atom_domain(T="f64", nan=False))
    # Asked for this measure it adds Gumbel noise, which is the exponential mechanism.
    metric, measure = metrics.linf_distance(T="f64"), measures.zero_concentrated_divergence()
    measurement = measurements.make_noisy_max(domain, metric, measure, _checked(scale))
    return int(measurement(scores.tolist()))


def _checked(scale: float) -> float:
    if not scale > 0:  # OpenDP takes a scale of zero, and then adds nothing
        raise ValueError("the noise's scale must be above zero")
    return float(scale)
