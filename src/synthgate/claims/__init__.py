"""The claims that audits test. Pass one to `audit.require`, with its thresholds as keywords."""

from ._boundary import viability_boundary
from ._budget import budget_respected
from ._contract import contract
from ._cost import privacy_cost_sublinear
from ._freshness import fresh_noise
from ._gap import baseline_gap_closes
from ._general import recovery_is_general
from ._inference import inference_validity
from ._membership import empirical_epsilon, no_domain_leak
from ._ratio import viable_at_ratio
from ._recovery import utility_recovery
from ._reduction import dimension_reduction
from ._regression import no_regression
from ._reliability import reliably_viable
from ._sizes import model_size_invariance
from ._subgroups import subgroup_viability

__all__ = [
    "baseline_gap_closes",
    "budget_respected",
    "contract",
    "dimension_reduction",
    "empirical_epsilon",
    "fresh_noise",
    "inference_validity",
    "model_size_invariance",
    "no_domain_leak",
    "no_regression",
    "privacy_cost_sublinear",
    "recovery_is_general",
    "reliably_viable",
    "subgroup_viability",
    "utility_recovery",
    "viability_boundary",
    "viable_at_ratio",
]
