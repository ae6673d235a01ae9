"""Does the synthesizer keep its stated guarantee? These audits can refute it, never prove it."""

from synthgate import claims


def test_budget_respected(audit):
    """The ε and δ that the library accounts, preprocessing included, are within those asked."""
    audit.require(claims.budget_respected)


def test_fresh_noise(audit):
    """Two fits with the library's default seeding do not share their noise."""
    audit.require(claims.fresh_noise)


def test_no_domain_leak(audit):
    """One record's rare label, extreme value, gap or infinity shows no more than ε allows."""
    audit.require(claims.no_domain_leak)


def test_empirical_epsilon(audit):
    """A membership game finds no ε above the one asked for."""
    audit.require(claims.empirical_epsilon)
