"""Procedures that a later revision has replaced. Released evidence and baselines still need them.

Each keeps its claim's name and its own revision, and must never change what it asks or concludes.
"""
