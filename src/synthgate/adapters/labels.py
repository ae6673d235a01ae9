"""Labels to their positions in the schema, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray


def to_codes(values: pd.Series[Any], categories: Sequence[Any]) -> NDArray[np.intp]:
    """Returns each label's position among `categories`, or -1 for a missing value."""
    codes = pd.Index(categories, dtype=object).get_indexer(pd.Index(values, dtype=object))
    if ((codes < 0) & values.notna()).any():
        raise ValueError(f"column {values.name!r} holds a label that the schema lacks")
    return codes


def to_labels(codes: NDArray[np.intp], categories: Sequence[Any]) -> pd.Series[Any]:
    """Returns each code's label. A code of -1, or one past the last, gives a missing value."""
    labels: pd.Series[Any] = pd.Series(np.array([*categories, None], dtype=object)[codes])
    return labels.infer_objects()
