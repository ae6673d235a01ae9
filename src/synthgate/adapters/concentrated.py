"""Accounting in zero-concentrated privacy, whose ρ adds up over a library's mechanisms."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np

Place = tuple[Any, str]  # a module or an object, and the name of its function


def epsilon_of(rho: float, delta: float) -> float:
    """Converts ρ as these libraries do: by Canonne, Kamath and Steinke (2020, corollary 13)."""
    from scipy.optimize import minimize_scalar  # slow to import, and bayes-tree does without

    def at(log_excess: float) -> float:
        excess = math.exp(log_excess)  # of the Rényi order over 1
        slack = -math.log(delta) - math.log1p(excess)
        return (1 + excess) * rho + slack / excess - math.log1p(1 / excess)

    return max(float(minimize_scalar(at, bounds=(-12, 20), method="bounded").fun), 0)


def rho_for(epsilon: float, delta: float) -> float:
    """Solves that bound for ρ. It holds at every Rényi order, so the best of a grid is safe."""
    excess = np.exp(np.linspace(-12, 20, 4001))
    slack = -math.log(delta) - np.log1p(excess)
    return float(np.max((epsilon - slack / excess + np.log1p(1 / excess)) / (1 + excess)))


@contextmanager
def ledger(*, gaussian: list[Place], selection: list[Place]) -> Iterator[list[float]]:
    """Collects the ρ of each call, taking the library's word that one row moves a count by one."""
    spent: list[float] = []

    def watched(function: Any, cost: Callable[[dict[str, Any]], float]) -> Any:
        def call(*arguments: Any, **keywords: Any) -> Any:
            spent.append(cost(inspect.signature(function).bind(*arguments, **keywords).arguments))
            return function(*arguments, **keywords)

        return call

    with ExitStack() as patches:
        for places, cost in [(gaussian, _gaussian_cost), (selection, _selection_cost)]:
            for owner, name in places:
                patches.enter_context(
                    patch.object(owner, name, watched(getattr(owner, name), cost))
                )
        yield spent


def _gaussian_cost(arguments: dict[str, Any]) -> float:
    return float(1 / (2 * arguments["sigma"] ** 2))


def _selection_cost(arguments: dict[str, Any]) -> float:
    return float(arguments.get("epsilon", arguments.get("eps", math.inf)) ** 2 / 8)
