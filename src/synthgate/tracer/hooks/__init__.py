"""Where the synthesizer's code meets the current `Run`: one module for each library."""

from __future__ import annotations

from ..importing import on_import
from . import for_jax, for_numpy, for_opendp, for_torch, named, operators, standard_library


def install(functions: named.Functions, *, keeps_entropy: bool) -> None:
    """With `keeps_entropy`, the system's random bytes stay real, so a run cannot be repeated."""
    operators.install()
    for_numpy.install()
    standard_library.install(keeps_entropy=keeps_entropy)
    for_opendp.install()
    on_import("torch", lambda torch: for_torch.install(torch, keeps_entropy=keeps_entropy))
    on_import("jax", for_jax.install)
    named.install(functions)
