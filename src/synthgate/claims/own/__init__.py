"""Claims about a measure that the user writes."""
