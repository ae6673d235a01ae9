"""Is the unit of privacy true of the rows? ε protects one row, whatever a card calls it."""

from __future__ import annotations

import re
from collections.abc import Sequence

from .._cards.models import DatasetCard

# A closed list, since any other word may name something with several rows.
_ONE_ROW = re.compile(
    r"(?i)(?:one|an?|each|per) (?:single |hospital )?(?:row|record|entry|event|stay|visit|"
    r"admission|encounter|transaction|order|claim|trip|measurement|observation)"
)


def unit_problem(card: DatasetCard, repeating: Sequence[str]) -> str:
    """`repeating` names the columns that look like identifiers, and whose values repeat."""
    if repeating:
        return (
            f"The identifier {repeating[0]!r} repeats, so ε protects a row and not a person. Set "
            f'person = "{repeating[0]}" and max_rows_per_person in the dataset\'s card.'
        )
    if not _ONE_ROW.fullmatch(card.unit):
        return (
            f"The card's unit is {card.unit!r}, and nothing shows that this is one row. Name the "
            'column that identifies it with person = "COLUMN", or set unit = "one row".'
        )
    return ""
