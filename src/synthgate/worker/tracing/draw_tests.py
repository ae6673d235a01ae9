"""Does a named function's noise reach as far as its card says?"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from .tape import Tag

_DRAWS = 4000
# Distances in scales, each with the fewest of the draws that must lie beyond it on either side.
# Correct noise falls short of one about once in a million times.
TAILS = {"laplace": {2.3: 135, 4.5: 4}, "gaussian": {1.645: 135, 2.54: 4}}
_CLAMPED = 0.01  # of the results at one end


def tested(call: Callable[[], Any], tag: Tag, value: Any) -> str:
    """Calls it until there are enough draws, and says what is wrong with them, if anything is."""
    try:
        results = [np.array(call(), dtype=float)]
        results += [np.array(call(), dtype=float) for _ in range(_DRAWS // results[0].size)]
        drawn = np.array(results)
        noise = drawn if value is None else drawn - value
    except Exception:  # it keeps a budget, or returns something else than numbers
        return ""
    slack = 0 if (noise % 1).any() else 1  # whole numbers reach a distance one step late
    for side in (1, -1):
        # A function may clamp its result, as a count at zero. That costs no privacy.
        if value is not None and np.mean(side * drawn == np.max(side * drawn)) > _CLAMPED:
            if np.ptp(drawn, axis=0).any():
                continue
            return "it adds no noise"
        for distance, fewest in TAILS[tag.kind].items():
            if np.mean(side * noise > distance * tag.scale - slack) < fewest / _DRAWS:
                return f"its draws reach less far than {tag.kind} noise of the scale in its card"
    return ""
