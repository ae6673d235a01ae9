"""`synthgate release`: the audited synthesizer's table, if the evidence supports it."""
