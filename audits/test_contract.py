"""Does the synthesizer return what it was asked for?"""

from synthgate import claims


def test_contract(audit):
    """The output has the asked rows, columns, types and domain, on awkward tables too."""
    audit.require(claims.contract)
