"""All that a release does with the real rows. Its ε is that of the count plus that of the fit."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..adapters.noise import secure_laplace
from ..model.table import Table
from ..tables.finishing import finish, rows_to_ask

Fit = Callable[[Table, int], Table]  # trains on a table, and gives that many rows


def draw(
    table: Table, fit: Fit, *, count_epsilon: float, max_rows: int | None, rows: int | None
) -> Table:
    """Returns a finished table of `rows` rows, or else of about as many as were trained on."""
    noisy_count = max(int(secure_laplace(np.array([len(table)]), 1 / count_epsilon)[0]), 1)
    size = min(noisy_count, max_rows or noisy_count)
    # Each row is taken by a draw of its own. In a sample of a fixed size, an added row would also
    # push another one out, which is two steps.
    rng = np.random.default_rng()
    taken = np.flatnonzero(rng.random(len(table)) < size / noisy_count)
    rows = rows or size
    return finish(fit(table.take(rng.permutation(taken)), rows_to_ask(table.schema, rows)), rows)
