"""Code that runs in a synthesizer's interpreter.

It needs only the standard library, numpy and pandas, and never imports the rest of synthgate.
"""
