"""dpmm's MST, on a table binned over the schema's public domain."""

import numpy as np
import pandas as pd
from dpmm.pipelines import MSTPipeline
from example import from_cells, to_cells


def synthesize(train, schema, *, epsilon, delta, rows, seed, bins=10):
    columns = {f"c{index}": item for index, item in enumerate(schema["columns"].items())}
    cells, sizes = {}, {}
    for alias, (name, column) in columns.items():
        cells[alias], sizes[alias] = to_cells(train[name], column, bins)

    model = MSTPipeline(epsilon=epsilon, delta=delta, disable_processing=True, n_jobs=1)
    model.fit(pd.DataFrame(cells), domain=sizes, random_state=seed)
    sampled = model.generate(n_records=rows, random_state=seed)

    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            name: from_cells(sampled[alias].to_numpy(dtype=int), column, bins, rng)
            for alias, (name, column) in columns.items()
        }
    )
