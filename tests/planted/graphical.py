"""Noisy counts of each column, fitted by a real library's estimator. It can plant a leak."""

import numpy as np
import pandas as pd
from _synthgate_adapters.cells import Cells


def by_mbi(sizes, counts, deviation, callback):
    from mbi import Domain, LinearMeasurement, estimation

    measured = [LinearMeasurement(counts[name], (name,), deviation) for name in sizes]
    options = {"callback_fn": callback} if callback else {}
    return estimation.mirror_descent(Domain.fromdict(sizes), measured, iters=30, **options)


def by_dpmm(sizes, counts, deviation, callback):
    from dpmm.models.base.mbi import Domain, FactoredInference

    engine = FactoredInference(Domain.fromdict(sizes), iters=30, warm_start=True)
    measured = [(None, counts[name], deviation, (name,)) for name in sizes]
    engine.estimate(measured[:1])
    return engine.estimate(measured, callback=callback)


def synthesize(train, schema, *, rows, seed, library, leaks, **_):
    rng, cells, deviation = np.random.default_rng(seed), Cells(schema, 4), 20.0
    coded, counts = cells.encode(train), {}
    for name, size in cells.sizes.items():
        exact = np.bincount(coded[name], minlength=size).astype(float)
        counts[name] = exact if leaks and name == "c1" else exact + rng.normal(0, deviation, size)
    estimate, iterates = {"mbi": by_mbi, "dpmm": by_dpmm}[library], []
    estimate(cells.sizes, counts, deviation, iterates.append)
    assert iterates
    model = estimate(cells.sizes, counts, deviation, None)
    drawn = {}
    for name, size in cells.sizes.items():
        weights = np.asarray(model.project((name,)).datavector(), dtype=float)
        drawn[name] = rng.choice(size, rows, p=weights / weights.sum())
    return cells.decode(pd.DataFrame(drawn), seed)
