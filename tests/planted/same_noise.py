"""SmartNoise's MST with seeded noise, so that two fits can be compared. It is not private."""

import os

import numpy as np


def synthesize(train, schema, *, reuses, **settings):
    from _synthgate_adapters import compiling, smartnoise

    if not reuses:
        os.environ |= {
            "JAX_ENABLE_COMPILATION_CACHE": "0",
            "JAX_USE_SIMPLIFIED_JAXPR_CONSTANTS": "0",
        }
    compiling.reuse_compilations()
    from snsynth.mst import mst

    rng = np.random.default_rng(0)
    mst.gaussian_noise = lambda sigma, size: rng.normal(0, sigma, size)
    np.random.seed(0)
    return smartnoise.mst(train, schema, **settings)
