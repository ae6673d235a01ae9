"""Has SDMetrics score our cells: `python tests/fidelity_oracle.py PYTHON`.

PYTHON is an interpreter with sdmetrics, whose licence and pins keep it out of our environment.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from synthgate.measures.columns import column_cells
from synthgate.measures.pairs import pair_cells
from synthgate.model.table import Table

ORACLE = """
import itertools, json, sys
import pandas as pd, sdmetrics
from sdmetrics.column_pairs import ContingencySimilarity
from sdmetrics.single_column import TVComplement

columns, pairs = ([pd.DataFrame(side).astype(str) for side in own] for own in json.load(sys.stdin))
distances = {name: 1 - TVComplement.compute(*(t[name] for t in columns)) for name in columns[0]}
for both in map(list, itertools.combinations(pairs[0], 2)):
    distances[" ".join(both)] = 1 - ContingencySimilarity.compute(*(t[both] for t in pairs))
print(json.dumps({"sdmetrics": sdmetrics.__version__, "distances": distances}, indent=1))
"""


def tables():
    """A real table, and a synthetic one with weaker links, a smaller spike and more gaps."""
    number = {"kind": "numeric", "bounds": [-9.0, 99.0], "missing": True}
    label = {"kind": "categorical", "categories": list(range(30))}
    columns = dict.fromkeys(["base", "linked", "spiked", "gappy"], number)
    schema = {"target": None, "columns": columns | dict.fromkeys(["label", "rare"], label)}

    def table(seed, blur, zeros, gaps, rows=10_000):
        rng = np.random.RandomState(seed)  # whose streams never change
        base = rng.normal(size=rows)
        near = [base + blur * rng.normal(size=rows) for _ in range(4)]
        spiked = np.exp(near[1] / 2) * (rng.rand(rows) > zeros)
        gappy = np.where(rng.rand(rows) < gaps, np.nan, near[2])
        labels = np.digitize(near[3], [-1, 0, 1]), rng.geometric(0.3 * blur + 0.1, rows) % 30
        return Table(schema, np.column_stack([base, near[0], spiked, gappy, *labels]))

    return table(0, 0.3, 0.6, 0.1), table(1, 0.8, 0.4, 0.2)


def as_frames(names, cells):
    sides = ("real", "synthetic")
    return [
        {n: getattr(c, side).tolist() for n, c in zip(names, cells, strict=True)} for side in sides
    ]


if __name__ == "__main__":
    real, synthetic = tables()
    columns = real.schema["columns"]
    single = [column_cells(c, real.column(n), synthetic.column(n)) for n, c in columns.items()]
    given = json.dumps([as_frames(columns, own) for own in (single, pair_cells(real, synthetic))])
    scored = subprocess.check_output([sys.argv[1], "-c", ORACLE], input=given, text=True)
    Path(__file__).with_suffix(".json").write_text(scored)
