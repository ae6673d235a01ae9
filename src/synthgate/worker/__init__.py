"""Code that runs in a synthesizer's interpreter.

It needs only the standard library, numpy and pandas, and never imports the rest of synthgate.
"""

# Among a fit's arguments, and never passed on: what kind of process the fit needs.
SPECIAL = "synthgate:special"
