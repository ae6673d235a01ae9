"""The claims that audits test. Pass one to `audit.require`, with its thresholds as keywords."""

from ._boundary import viability_boundary
from ._contract import contract
from ._general import recovery_is_general
from ._ratio import viable_at_ratio
from ._recovery import utility_recovery
from ._sizes import model_size_invariance

__all__ = [
    "contract",
    "model_size_invariance",
    "recovery_is_general",
    "utility_recovery",
    "viability_boundary",
    "viable_at_ratio",
]
