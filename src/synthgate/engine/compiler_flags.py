"""Cheaper compiling, for fits whose accuracy nobody reads.

A graphical model in mbi spends most of a fit compiling small JAX programs, each of which then runs
for microseconds. These flags skip LLVM's optimisation. They change the order of floating-point
sums, so a fit that is scored or released never gets them.

XLA reads its flags once in a process. So they are among a fit's arguments, which key the store,
and a worker serves only fits with the flags that it was started with.
"""

from __future__ import annotations

from ..model.records import JsonObject
from ..worker import SPECIAL
from .environments import Environment

KEY = "xla_flags"  # under SPECIAL
# By jaxlib's version, since XLA ends the process on a flag that it does not know.
_CHEAP = {
    "0.10.2": "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
}


def cheap_flags(environment: Environment) -> str:
    """Returns "" for any other library: a network's training would lose more than it gains."""
    packages = environment.packages
    if "mbi" not in packages or not environment.synthesizer.card.noise.shortcuts:
        return ""
    return _CHEAP.get(packages.get("jaxlib", ""), "")


def flags_of(arguments: JsonObject) -> str:
    flags: str = arguments.get(SPECIAL, {}).get(KEY, "")
    return flags
