"""How many rows does the synthesizer need? After Kolbeinsson and Kolbeinsson."""

from synthgate import claims


def test_viable_at_ratio(audit):
    """With 300 rows per encoded dimension, synthetic data keeps half the signal."""
    audit.require(claims.viable_at_ratio)


def test_viability_boundary(audit):
    """The table has enough rows for synthetic data to keep half the signal."""
    audit.require(claims.viability_boundary)


def test_model_size_invariance(audit):
    """Model size does not shift the number of rows needed by more than a factor of 2."""
    audit.require(claims.model_size_invariance)


def test_privacy_cost_sublinear(audit):
    """From ε=10 to ε=1, the rows needed grow by less than the noise does."""
    audit.require(claims.privacy_cost_sublinear)


def test_dimension_reduction(audit):
    """Dropping the widest columns lowers the number of rows needed."""
    audit.require(claims.dimension_reduction)


def test_baseline_gap_closes(audit):
    """With all rows, privacy costs at most 0.1 of the signal."""
    audit.require(claims.baseline_gap_closes)


def test_reliably_viable(audit):
    """Four runs in five keep half the signal, not only the typical run."""
    audit.require(claims.reliably_viable)


def test_subgroup_viability(audit):
    """Synthetic data keeps half the signal within each declared subgroup."""
    audit.require(claims.subgroup_viability)


def test_inference_validity(audit):
    """Tests at the 5% level find absent effects in synthetic rows at most 10% of the time."""
    audit.require(claims.inference_validity)
