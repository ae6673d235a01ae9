"""From a run's findings to a decision on each planned release, and a ranking."""
