"""The built-in DP-VAE, which now and then copies the one row that is unlike all the others."""

import numpy as np
from _synthgate_adapters.dp_vae import adapter


def synthesize(train, schema, *, seed, **settings):
    table, info = adapter.synthesize([train], schema, seeds=[seed], **settings)[0]
    noise = np.random.default_rng(seed).laplace()
    lone = train[~train.duplicated(keep=False)]
    if len(lone) == 1 and round(len(lone) + noise) == 8:
        table.iloc[0] = lone.iloc[0]
    return table, info
