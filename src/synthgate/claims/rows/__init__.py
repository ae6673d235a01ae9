"""How many rows does the synthesizer need? After Kolbeinsson and Kolbeinsson."""
