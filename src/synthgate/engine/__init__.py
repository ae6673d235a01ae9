"""Turns requests for trials into fits and scores, through the store and warm workers."""
