"""Where the synthesizer's code meets the current `Run`: one module for each library."""

from __future__ import annotations

from ..importing import on_import
from . import for_jax, for_numpy, for_opendp, for_torch, named, operators, standard_library


def install(functions: named.Functions, seed: int | None) -> None:
    """`seed` is that of the global generators. With none, the system's random bytes stay real."""
    operators.install()
    for_numpy.install()
    standard_library.install(keeps_entropy=seed is None)
    for_opendp.install()
    on_import("torch", lambda torch: for_torch.install(torch, seed))
    on_import("jax", for_jax.install)
    named.install(functions)
