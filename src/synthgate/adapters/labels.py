"""Labels to their positions in the schema, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def to_codes(values: pd.Series[Any], categories: Sequence[Any]) -> NDArray[np.intp]:
    """Returns each label's position among `categories`, or -1 for a missing value."""
    places, distinct = values.factorize()  # a gap's place is -1
    codes = pd.Index(categories, dtype=object).get_indexer(pd.Index(distinct, dtype=object))
    if (codes < 0).any():
        raise ValueError(f"column {values.name!r} holds a label that the schema lacks")
    return np.append(codes, -1).take(places)


def to_labels(codes: NDArray[np.intp], categories: Sequence[Any]) -> pd.Series[Any]:
    """Returns each code's label. A code of -1, or one past the last, gives a missing value."""
    labels: pd.Series[Any] = pd.Series(np.array([*categories, None], dtype=object)[codes])
    return labels.infer_objects()
