"""The claims that audits test. Pass one to `audit.require`, with its thresholds as keywords."""

from ._boundary import viability_boundary
from ._contract import contract
from ._cost import privacy_cost_sublinear
from ._gap import baseline_gap_closes
from ._general import recovery_is_general
from ._inference import inference_validity
from ._ratio import viable_at_ratio
from ._recovery import utility_recovery
from ._reduction import dimension_reduction
from ._reliability import reliably_viable
from ._sizes import model_size_invariance
from ._subgroups import subgroup_viability

__all__ = [
    "baseline_gap_closes",
    "contract",
    "dimension_reduction",
    "inference_validity",
    "model_size_invariance",
    "privacy_cost_sublinear",
    "recovery_is_general",
    "reliably_viable",
    "subgroup_viability",
    "utility_recovery",
    "viability_boundary",
    "viable_at_ratio",
]
